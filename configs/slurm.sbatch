#!/bin/sh
# usage: sbatch configs/slurm.sbatch CLUSTER_FILE
#
# The file needs no hosts: they are the allocation's. From the login node, `drover status`,
# `drover logs` and `drover kill` work as long as it shares your home directory.

#SBATCH --job-name=drover
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=04:00:00

exec drover launch "$1" --set cluster.transport=slurm
