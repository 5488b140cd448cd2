# Makes an extension script from its list, with each file in the place of its "\ir" line.
# Only an update may replace anything, so the install script loses each OR REPLACE.

function emit(line, from,    file, status) {
    if (line !~ /^\\ir /) {
        if (FILENAME !~ /--[0-9.]+--[0-9.]+\.in$/)
            sub(/^CREATE OR REPLACE /, "CREATE ", line)
        print line
        return
    }
    file = from
    sub(/[^\/]*$/, substr(line, 5), file)
    while ((status = getline line < file) > 0)
        emit(line, file)
    if (status < 0) {
        print "cannot read " file > "/dev/stderr"
        exit 1
    }
    print ""
}

{ emit($0, FILENAME) }
