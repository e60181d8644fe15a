#!/bin/bash
# sshd's ForceCommand, which can hold a transfer in the middle. See gate.hpp.
# usage: gate.sh DIRECTORY
gate=$1

hold() {
  dd bs=1 count=20000 status=none
  echo "$HOSTNAME $BASHPID $$" >"$gate/draft" && mv "$gate/draft" "$gate/taken/held"
  for ((looks = 0; looks < 6000; ++looks)); do
    [[ -e $gate/taken/held ]] || exec cat
    sleep 0.02
  done
}

wanted=$(cat "$gate/wanted" 2>/dev/null)
if [[ -z $wanted || $SSH_ORIGINAL_COMMAND != *"$wanted"* ]] || ! mkdir "$gate/taken" 2>/dev/null; then
  exec sh -c "$SSH_ORIGINAL_COMMAND"
elif [[ $wanted == *send* ]]; then
  exec sh -c "$SSH_ORIGINAL_COMMAND" > >(hold 2>/dev/null)
else
  exec sh -c "$SSH_ORIGINAL_COMMAND" < <(hold 2>/dev/null)
fi
