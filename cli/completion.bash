# shellcheck shell=bash
# Bash completion for tracedb. It asks the program's --help, so it knows every command and option.

_tracedb() {
  local program=${1/#\~/$HOME} current=$2 previous=$3 command=${COMP_WORDS[1]} words help
  if [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  current=${current#=}

  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    words="$("$program" --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p') help --help --version"
  else
    help=$("$program" "$command" --help 2>/dev/null | sed -nE 's/^(  -., |      )--/--/p')
    if [[ $current == -* ]]; then
      words=$(cut -d' ' -f1 <<<"$help")
    else # the choices of the option before, if it has any; otherwise bash offers files
      words=$(awk -v option="$previous" '$1 == option && $2 ~ /^[a-z0-9-]+\|/ { print $2 }' \
        <<<"$help" | tr '|' ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _tracedb tracedb
