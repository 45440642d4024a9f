// A stand-in for RKE2's Linux program. It has the stamps that `kit` reads, and leaves the work to rig/rke2.sh.
package main

import (
	"os"
	"syscall"
)

var Version, DefaultRegistry, DefaultRuntimeImage, DefaultPauseImage string

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		os.Stdout.WriteString("rke2 version " + Version + " (0123456)\ngo version go1\n")
		return
	}
	images := []string{"RUNTIME=" + DefaultRegistry + "/" + DefaultRuntimeImage, "PAUSE=" + DefaultPauseImage}
	arguments := append([]string{"sh", "/rig/rke2.sh", Version}, os.Args[1:]...)
	panic(syscall.Exec("/bin/sh", arguments, append(os.Environ(), images...)))
}
