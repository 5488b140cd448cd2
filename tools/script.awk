# Makes an extension script from its list, with each file in the place of its "\ir" line.
# Only an update may replace anything, so the install script loses each OR REPLACE.

$1 != "\\ir" { print; next }

{
    file = FILENAME
    sub(/[^\/]*$/, $2, file)
    while ((status = getline line < file) > 0) {
        if (FILENAME !~ /--[0-9.]+--[0-9.]+\.in$/)
            sub(/^CREATE OR REPLACE /, "CREATE ", line)
        print line
    }
    if (status < 0) {
        print "cannot read " file > "/dev/stderr"
        exit 1
    }
    print ""
}
