// This program stands in for every program of the sample releases. It has the
// stamps that `kit` reads, and it does nothing. It imports so little that it
// builds in seconds, with no download.
package main

import "os"

// The linker's -X flag sets these.
var Version, DefaultRuntimeImage, DefaultPauseImage string

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		os.Stdout.WriteString("rke2 version " + Version + " (a sample, and not RKE2)\n" +
			"runtime image: " + DefaultRuntimeImage + "\npause image: " + DefaultPauseImage + "\n")
		return
	}
	os.Stderr.WriteString("This is a sample, and not RKE2. It runs no node.\n")
	os.Exit(1)
}
