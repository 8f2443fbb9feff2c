# shellcheck shell=bash
# Completes from what the command itself prints: its help, its algorithms and its keys' labels.
_hashgrove() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} depth=1 choices='' choice
  if [[ ${COMP_WORDS[1]} =~ ^(key|fleet)$ ]] && ((COMP_CWORD > 1)); then
    depth=2
  fi
  if ((COMP_CWORD == depth)) && [[ $word != -* ]]; then
    choices=$("$1" "${COMP_WORDS[@]:1:depth-1}" --help |
      sed -n '/^Subcommands:/,/^$/ s/^  \([a-z]\+\).*/\1/p')
  elif [[ $word == -* ]]; then
    depth=$((depth < COMP_CWORD ? depth : COMP_CWORD - 1))
    choices=$("$1" "${COMP_WORDS[@]:1:depth}" --help 2>/dev/null |
      sed '/^Example:/,$d' | grep -o -e '--[a-z-]\+' | sort -u)
  elif [[ $before == --algorithm ]]; then
    choices=$("$1" algorithms | sed -n '2,/^$/ s/ .*//p')
  elif ((COMP_CWORD == 3)) && [[ ${COMP_WORDS[1]} == key && ! $before =~ ^(new|import|list|seal)$ ]]; then
    choices=$("$1" key list --json 2>/dev/null | sed -n 's/^    "label": "\([^\\]\+\)",$/\1/p')
  fi
  # Not by compgen, which would run what a label says.
  COMPREPLY=()
  while IFS= read -r choice; do
    [[ -z $choice || $choice != "$word"* ]] || COMPREPLY+=("$(printf %q "$choice")")
  done <<<"$choices"
}
complete -o default -F _hashgrove hashgrove
