#!/bin/sh
# The first process of a fake host, in new mount, UTS, IPC and PID namespaces.
# usage: host.sh NAME DIRECTORY SSHD
set -eu

printf '%s' "$1" >/proc/sys/kernel/hostname
mount -t tmpfs -o size=64m shm /dev/shm
mount -t tmpfs run /run
mount --bind "$2/passwd" /etc/passwd
mount --bind "$2/hosts" /etc/hosts

# sshd wants an empty directory to drop its rights in; where depends on how it was built.
mkdir /run/sshd
if [ ! -d /var/empty ]; then
  mount -t tmpfs -o mode=755 var /var
  mkdir /var/empty
fi

exec "$3" -D -e -f "$2/$1/sshd_config"
