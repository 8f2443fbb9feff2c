# shellcheck shell=bash
# Completes subcommands and options from the command's own help, and file names otherwise.
_hashgrove() {
  local word=${COMP_WORDS[COMP_CWORD]} depth=1 choices=
  if [[ ${COMP_WORDS[1]} =~ ^(key|fleet)$ ]] && ((COMP_CWORD > 1)); then
    depth=2
  fi
  if ((COMP_CWORD == depth)) && [[ $word != -* ]]; then
    choices=$("$1" "${COMP_WORDS[@]:1:depth-1}" --help |
      sed -n '/^Subcommands:/I,$ s/^  \([a-z]\+\).*/\1/p')
  elif [[ $word == -* ]]; then
    depth=$((depth < COMP_CWORD ? depth : COMP_CWORD - 1))
    choices=$("$1" "${COMP_WORDS[@]:1:depth}" --help 2>/dev/null | grep -o -e '--[a-z-]\+' | sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _hashgrove hashgrove
