#compdef drover
# Commands and flags come from drover's own help, and jobs from `drover status`.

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
    */--resume | */--model | */--like | status/* | logs/* | report/* | wait/* | kill/* | clean/*)
      found=(last ${(f)"$($drover status 2>/dev/null | sed '1d; s/ .*//')"})
      [[ ${words[CURRENT-1]} == --resume ]] && found+=(auto)
      [[ $subcommand == logs && ${words[CURRENT-1]} != (logs|-*) ]] && found+=(launcher server trainer sampler)
      compadd -a found || _files
      ;;
    *) _files ;;
  esac
fi
