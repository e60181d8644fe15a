#compdef drover
# Commands and flags come from drover's own help. Jobs come from the state directory, since
# `drover status` may wait for a coordinator.

local drover=${~words[1]} subcommand=${words[2]}
local -a found

if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
  found=(${(f)"$($drover --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\)   */\1:/p')"})
  _describe command found
elif [[ $PREFIX == -* ]]; then
  ((CURRENT == 2)) && subcommand=
  compadd -- ${(fu)"$($drover $subcommand --help 2>/dev/null | grep -oE -- '--[a-z][a-z_-]*')"}
else
  case $subcommand/${words[CURRENT-1]} in
    */-o | */--out | */-n | */--lines | */--older-than) _files ;;
    */--on) _hosts ;;
    */--resume | */--model | */--like | status/* | logs/* | report/* | wait/* | kill/* | clean/* | attach/* | fetch/* | compare/*)
      found=(last ${DROVER_STATE_DIR:-${XDG_STATE_HOME:-$HOME/.local/state}/drover}/jobs/*(N/:t))
      [[ ${words[CURRENT-1]} == --resume ]] && found+=(auto)
      [[ $subcommand == logs && ${words[CURRENT-1]} != (logs|-*) ]] && found+=(launcher server trainer sampler)
      compadd -a found || _files
      ;;
    *) _files ;;
  esac
fi
