# The node's settings, from where RKE2 takes them: its service's environment, its config files, and its flags.
#
# Each reader prints `clear KEY` and `add KEY VALUE`, and `setting` plays those back.

DEFAULT_CONFIG=/etc/rancher/rke2/config.yaml
KEYS='cloud-provider-name cni config container-runtime-endpoint data-dir datastore-endpoint disable disable-apiserver
    disable-etcd etcd-snapshot-dir ingress-controller node-name profile runtime-image server write-kubeconfig'

# Reads the top-level keys of YAML or JSON. It prints `unclear KEY` for a value that takes a full parser.
# shellcheck disable=SC2016
READ_YAML='
function begin(word) {
    appends = sub(/[+]$/, "", word)
    key = word == "d" ? "data-dir" : word
    is_wanted = index(" " keys " ", " " key " ") > 0
    if (key == "<<") print "unclear <<"
    if (is_wanted && !appends) print "clear", key
}
function add(value) {
    if (is_wanted && (is_quoted || value !~ /^(|~|null)$/)) print "add", key, value
}
function unclear() {
    if (is_wanted) print "unclear", key
}
# Takes one value off `rest`. One without quotes ends where `end` matches.
function scalar(end, value) {
    sub(/^&[^ \t\n]+[ \t]*/, "", rest)
    is_quoted = match(rest, /^"([^"\\]|\\.)*"/) || match(rest, "^\047([^\047]|\047\047)*\047")
    if (is_quoted) {
        value = substr(rest, 2, RLENGTH - 2)
        if (rest ~ /^"/ && value ~ /\\/ || value ~ /\n/) unclear()
        rest = substr(rest, RLENGTH + 1)
        gsub("\047\047", "\047", value)
        return value
    }
    if (rest ~ /^["*!|>\047]/) unclear()
    if (!match(rest, end)) RSTART = length(rest) + 1
    value = substr(rest, 1, RSTART - 1)
    rest = substr(rest, RSTART)
    sub(/[ \t]+$/, "", value)
    return value
}
# Reads on in `rest`, inside [ ] or { }. In a whole document of that kind, the keys are at depth 1.
function flow(mark, value) {
    while (sub(/^[ \t,:]+/, "", rest) >= 0 && rest != "" && rest !~ /^#/) {
        mark = substr(rest, 1, 1)
        if (index("[]{}", mark)) {
            depth += index("[{", mark) ? 1 : -1
            rest = substr(rest, 2)
            continue
        }
        value = scalar("[][{},]|:([ \t]|$)|[ \t]#")
        if (is_json && depth == 1 && rest ~ /^[ \t]*:/) begin(value)
        else add(value)
    }
}
function value_here(is_on_key_line) {
    sub(/^[ \t]*(&[^ \t]+[ \t]*)?/, "", rest)
    if ((is_wanted || is_on_key_line) && rest ~ /^[[{]/) flow()
    else if (rest !~ /^#/) add(scalar("[ \t]#"))
}
BEGIN { keys = ENVIRON["keys"]; gsub(/\n/, " ", keys) }
NR == 1 { sub(/^\357\273\277/, "") }
/^(---|[.][.][.])([ \t]|$)/ { if (has_begun) exit; $0 = substr($0, 4) }
/^[ \t]*(#|$)/ || /^%/ { next }
{
    match($0, /[^ \t]/)
    indent = RSTART
    rest = substr($0, indent)
    if (!has_begun++) { margin = indent; is_json = rest ~ /^[{]/ }
    if (is_json || depth > 0) flow()
    else if (sub(/^-([ \t]|$)/, "", rest) || indent > margin) value_here()
    else {
        is_wanted = 0
        word = scalar(":([ \t]|$)")
        if (!sub(/^[ \t]*:/, "", rest)) print "broken", NR
        begin(word)
        value_here(1)
    }
}
END { if (depth > 0) print "broken", NR }'

read_config_file() {
    [ -r "$1" ] || fail "cannot read $1" "run the script as root"
    # RKE2 also takes UTF-16, as Windows saves it.
    pairs=$(tr -d '\000\376\377' <"$1" | awk '{ sub(/\r$/, ""); gsub(/\r/, "\n"); print }' | keys=$KEYS awk "$READ_YAML")
    # The line itself is not shown, because it may hold the token.
    line=$(say "$pairs" | sed -n 's/^broken //p' | head -n 1)
    [ -z "$line" ] || fail "line $line of $1 is not YAML of the form \`key: value\`" "mend that line"
    key=$(say "$pairs" | sed -n 's/^unclear //p' | head -n 1)
    [ -z "$key" ] || fail "this script cannot read \`$key\` in $1" \
        "write the value out on one line, with no alias, tag or backslash"
    settings="$settings
$pairs"
}

# The unit that counts. It need not exist.
unit_file() {
    for folder in /etc /usr/local/lib /usr/lib; do
        [ ! -f "$folder/systemd/system/$unit.service" ] || break
    done
    say "$folder/systemd/system/$unit.service"
}

# systemd orders them by name, whatever their folder. Of those with one name, it takes the first that it finds.
drop_ins() {
    for folder in /etc /run /usr/local/lib /usr/lib; do
        printf '%s\n' "$folder/systemd/system/$unit.service.d"/*.conf
    done | awk -F / '
        !($NF in path) {
            path[$NF] = $0
            for (i = ++count; i > 1 && name[i - 1] > $NF; i--) name[i] = name[i - 1]
            name[i] = $NF
        }
        END { for (i = 1; i <= count; i++) print path[name[i]] }'
}

# The service's unit and its drop-ins, with continued lines joined.
unit_text() {
    { unit_file && drop_ins; } | while read -r file; do
        [ ! -f "$file" ] || awk '{ gsub(/^[ \t]+|\r$/, ""); if (sub(/\\$/, " ")) printf "%s", $0; else print }' "$file"
    done
}

# For awk: parts a line into words as systemd does, and gives their number.
WORDS='function words(line, word, count) {
    while (match(line, "(\"[^\"]*\"|\047[^\047]*\047|[^ \t])+")) {
        word[++count] = substr(line, RSTART, RLENGTH)
        line = substr(line, RSTART + RLENGTH)
        gsub("[\"\047]", "", word[count])
    }
    return count
}'

# NAME=VALUE lines, of which a later one wins.
service_environment() {
    env | grep -E '^RKE2_(CONFIG_FILE|DATA_DIR)=' || :
    say "$unit_lines" | awk "$WORDS"'
        sub(/^Environment=/, "") { count = words($0, word); for (i = 1; i <= count; i++) print word[i] }'
    {
        printf '%s\n' "/etc/default/$unit" "/etc/sysconfig/$unit"
        say "$unit_lines" | sed -n "s/%N/$unit/; s/^EnvironmentFile=-\{0,1\}//p"
    } | while read -r file; do
        [ ! -r "$file" ] || tr -d "\r\"'" <"$file" | awk 1
    done
}

settings_in_environment() {
    service_environment | awk '
        BEGIN {
            count = split("CONFIG_FILE config DATA_DIR data-dir CNI cni INGRESS_CONTROLLER ingress-controller " \
                "CIS_PROFILE profile URL server NODE_NAME node-name RUNTIME_IMAGE runtime-image " \
                "CLOUD_PROVIDER_NAME cloud-provider-name DATASTORE_ENDPOINT datastore-endpoint " \
                "KUBECONFIG_OUTPUT write-kubeconfig", pair, " ")
            for (i = 1; i < count; i += 2) keys["RKE2_" pair[i]] = pair[i + 1]
        }
        { gsub(/^[ \t]+|[ \t]+$/, ""); name = substr($0, 1, index($0, "=") - 1) }
        name in keys { print "clear", keys[name]; print "add", keys[name], substr($0, length(name) + 2) }'
}

settings_in_flags() {
    say "$unit_lines" | awk "$WORDS"'
        sub(/^ExecStart=/, "") { command = $0 }
        END {
            count = words(command, word)
            if (count) print "add program", word[1]
            for (i = 2; i <= count; i++) {
                key = word[i]
                if (!sub(/^--?/, "", key)) continue
                value = i < count && word[i + 1] !~ /^-/ ? word[i + 1] : "true"
                if (equals = index(key, "=")) { value = substr(key, equals + 1); key = substr(key, 1, equals - 1) }
                print "add", (key == "c" ? "config" : key == "d" ? "data-dir" : key), value
            }
        }'
}

read_settings() {
    unit_lines=$(unit_text)
    environment=$(settings_in_environment)
    flags=$(settings_in_flags)
    # The environment beats a flag for the config's path, and for nothing else.
    settings="$flags
$environment"
    config=$(setting config)
    config=${config:-$DEFAULT_CONFIG}
    settings=$environment
    [ ! -e "${config%/*}" ] || [ -x "${config%/*}" ] || fail "cannot read $config" "run the script as root"
    [ ! -e "$config" ] || read_config_file "$config"
    for file in "$config.d"/.* "$config.d"/*; do
        case $file in
        *.[yY][aA][mM][lL] | *.[yY][mM][lL]) [ -d "$file" ] || read_config_file "$file" ;;
        esac
    done
    settings="$settings
$flags"
}

values_of() {
    say "$settings" | awk -v key="$1" '
        $2 != key { next }
        $1 == "clear" { values = "" }
        $1 == "add" { values = values substr($0, length(key) + 6) "\n" }
        END { printf "%s", values }'
}

setting() { values_of "$1" | tail -n 1; }

setting_list() { values_of "$1" | tr -s ', ' '\n'; }

is_on() {
    case $(setting "$1") in
    [Tt]rue | TRUE | [Tt1Yy] | [Yy]es | YES | [Oo]n | ON) return 0 ;;
    *) return 1 ;;
    esac
}
