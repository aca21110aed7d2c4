# Fills the man page with what the program's --help says, so that the two cannot disagree.
# awk -v program=PATH -v output=PAGE -f manual.awk TEMPLATE

function emit(line) {
    print line > output
}

# Text stays text: roff would take a backslash or a leading dot as its own, and restyle the rest.
function escaped(text,    i, character, result) {
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        result = result (character in roff ? roff[character] : character)
    }
    return "\\&" result
}

function help(arguments, lines,    command, count, line) {
    command = "'" program "' " arguments " --help"
    while ((command | getline line) > 0)
        lines[++count] = line
    if (close(command) || !count) {
        print "manual.awk: " command " failed" > "/dev/stderr"
        exit 1
    }
    return count
}

# An option is followed by its description, after two spaces or on the next lines.
function describe_option(line,    starts, gap) {
    starts = line ~ /^(  -., |      )--/
    sub(/^ +/, "", line)
    if (starts) {
        gap = index(line "  ", "  ")
        emit(".TP\n\\fB" escaped(substr(line, 1, gap - 1)) "\\fR")
        line = substr(line, gap)
        sub(/^ +/, "", line)
    }
    if (line != "")
        emit(escaped(line))
}

function describe_command(name,    lines, count, i, line, part) {
    count = help(name, lines)
    emit(".SS " escaped(substr(lines[1], length("Usage: ") + 1)))
    for (i = 3; i <= count; i++) {
        line = lines[i]
        if (line == "") {
            part = ""
            if (lines[i + 1] != "Options:")
                emit(".PP")
        } else if (line == "Options:") {
            part = "options"
        } else if (part == "options") {
            describe_option(line)
        } else if (line ~ /^  /) {
            emit(".EX\n" escaped(line) "\n.EE")
        } else {
            emit(escaped(line))
        }
    }
}

BEGIN {
    roff["\\"] = "\\e"
    roff["-"] = "\\-"
    roff["'"] = "\\(aq"
    roff["`"] = "\\(ga"
}

/The commands go here/ {
    total = help("", overview)
    for (n = 1; n <= total; n++) {
        if (overview[n] ~ /^  [a-z]/ && split(overview[n], words, " "))
            describe_command(words[1])
    }
    next
}

{
    emit($0)
}
