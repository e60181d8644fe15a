# Completion for drover. Commands and flags come from its own help. Jobs come from the state directory,
# since `drover status` may wait for a coordinator.

_drover() {
  local drover=$1 word=$2 command=${COMP_WORDS[1]} candidate candidates=
  if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
    candidates=$("$drover" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p')
  elif [[ $word == -* ]]; then
    ((COMP_CWORD == 1)) && command=
    candidates=$("$drover" ${command:+"$command"} --help 2>/dev/null | grep -oE -- '--[a-z][a-z_-]*' | sort -u)
  else
    case $command/$3 in
      */-o | */--out | */-n | */--lines | */--older-than | */--on) ;;
      */--resume | */--model | */--like | status/* | logs/* | report/* | wait/* | kill/* | clean/* | attach/* | fetch/* | compare/*)
        candidates=$(echo last && command ls "${DROVER_STATE_DIR:-${XDG_STATE_HOME:-$HOME/.local/state}/drover}/jobs" 2>/dev/null)
        [[ $3 == --resume ]] && candidates+=$'\nauto'
        [[ $command == logs && $3 != logs && $3 != -* ]] && candidates+=$'\nlauncher\nserver\ntrainer\nsampler'
        ;;
    esac
  fi
  # Not by compgen -W, which would expand them.
  COMPREPLY=()
  while IFS= read -r candidate; do
    [[ -n $candidate && $candidate == "$word"* ]] && COMPREPLY+=("$candidate")
  done <<<"$candidates"
  return 0
}

complete -o default -F _drover drover
