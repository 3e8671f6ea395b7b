#!/usr/bin/env bash
# Runs a command beside a one-node Slurm. It needs root, and a network namespace of its own.
set -euo pipefail

ip link set lo up
# With no address but 127.0.0.1, getaddrinfo refuses to give Slurm any.
ip address add 192.0.2.1/32 dev lo
mkdir -p slurm/state slurm/spool
export SLURM_CONF=$PWD/slurm/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthType=auth/none
CredType=cred/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/slurm/state
SlurmdSpoolDir=$PWD/slurm/spool
SlurmctldPidFile=$PWD/slurm/slurmctld.pid
SlurmdPidFile=$PWD/slurm/slurmd.pid
TaskProlog=$PWD/prolog
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
END
install -m 600 /dev/stdin slurm/slurmdbd.conf <<END
AuthType=auth/none
DbdHost=localhost
PidFile=$PWD/slurm/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
END

wait_for() {
  for _ in {1..150}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  return 1
}
is_idle() { [[ $(sinfo --noheader --format=%t) == idle ]]; }

daemons=()
start() {
  "$@" >"slurm/$1.log" 2>&1 &
  daemons=($! "${daemons[@]}")
}
stop() {
  scancel --user=root || true
  for pid in "${daemons[@]}"; do kill "$pid" && wait "$pid"; done
}
trap 'stop || true' EXIT
database=(--no-defaults --user=root --datadir="$PWD/slurm/database")
mariadb-install-db "${database[@]}" >slurm/install.log 2>&1
start mariadbd "${database[@]}" --socket="$PWD/slurm/socket" --skip-grant-tables
wait_for mariadb-admin --no-defaults --host=127.0.0.1 ping
start slurmdbd -D
wait_for sacctmgr --immediate add cluster test
start slurmctld -D
start slurmd -D
wait_for is_idle
timeout 90 "$@"
