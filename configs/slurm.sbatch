#!/bin/sh
# usage: sbatch configs/slurm.sbatch CLUSTER_FILE
#
# The file needs no hosts: they are the allocation's. From the login node, `drover status`,
# `drover logs` and `drover kill` work as long as it shares your home directory.
#
# Two minutes before its time is up, the job writes a checkpoint and stops. Requeued, or submitted
# again, it goes on from there. Each node's GPUs get a trainer each. With --no-kill the allocation
# outlives a node that fails, so that cluster.spares can stand in.

#SBATCH --job-name=drover
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@120

exec drover launch "$1" --resume auto --set cluster.transport=slurm
