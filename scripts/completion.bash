# shellcheck shell=bash
# Completion for tfguard. It asks the command itself, and so never goes stale.

_tfguard() {
  local word=$2 before=$3 command=${COMP_WORDS[1]} choices
  if [[ $word == -* ]]; then
    ((COMP_CWORD == 1)) && command=--help
    choices=$("$1" "$command" --help 2>/dev/null | grep -E '^ +-' | grep -oE -- '--[a-z-]+')
  elif ((COMP_CWORD == 1)); then
    choices=$("$1" --help | sed -n '/^S[Uu][A-Za-z]*:$/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p')
  elif [[ $command == explain || $before == --fail-on || $before == --ignore ]]; then
    choices=$("$1" explain | grep -x '[a-z0-9-]\+')
  elif [[ $before == --route ]]; then
    choices="auto native nvidia compat cpu"
  elif [[ $before == --format ]]; then
    choices="jsonl perfetto prometheus"
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -F _tfguard tfguard
