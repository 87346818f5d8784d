# shellcheck shell=bash
# Completion for reweave(1). Commands and options come from the program's help, and IDs from the archive.

_reweave() {
  local program=${COMP_WORDS[0]} verb=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} choices='' archive=() i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    case ${COMP_WORDS[i]} in
      --) return ;; # The rest is the program's own command line, for which the shell offers files.
      --archive) archive=(--archive "${COMP_WORDS[i + 1]}") ;;
    esac
  done

  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\).*/\1/p')"
  elif [[ $verb == cc ]]; then
    return
  elif [[ $current == -* ]]; then
    choices=$("$program" "$verb" --help 2>/dev/null | grep -E '^  -' | cut -d' ' -f3 | grep -oE -- '--[a-z-]+')
  else
    case $previous in
      --archive | --ctest | --schedules | --output | -o) return ;;
      --clock) choices='strict relaxed loaded late' ;;
      --with | --without)
        choices=$("$program" "$verb" --help | sed -n 's/.*separated by commas: //p' | tr -d ,)
        ;;
      --format) choices='recording schedule html perfetto' ;;
      --memory) choices='weak sc' ;;
      --races) choices='off report fail' ;;
      --record) choices='failures all' ;;
      --strategy) choices='portfolio random sticky pct pos surw guided exhaustive' ;;
      --verdict) choices='pass failure deadlock hang leak race use-after-free inconclusive' ;;
      *)
        if [[ $previous == --from || $verb =~ ^(replay|verify|debug|show|export|rm)$ ]]; then
          choices=$("$program" list "${archive[@]}" 2>/dev/null | grep -oE '^[0-9a-f]{16}')
        fi
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _reweave reweave
