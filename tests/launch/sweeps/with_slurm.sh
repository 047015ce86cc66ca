#!/bin/bash
# Runs a command beside a one-node Slurm. It needs root and Debian's slurm-wlm, munge and iproute2.
# `make test-slurm` gives it a network namespace of its own, so that nothing outside can reach the daemons.
set -euo pipefail
state=$(mktemp -d)
chmod 755 "$state"
node=$(hostname -s)
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # name lookups fail if 127.0.0.1 is the only address

export SLURM_CONF=$state/slurm.conf
printf '%s\n' >"$SLURM_CONF" \
    ClusterName=distq SlurmUser=root "SlurmctldHost=$node(127.0.0.1)" "AuthInfo=socket=$state/socket" \
    "StateSaveLocation=$state" "SlurmdSpoolDir=$state/node" \
    "SlurmctldPidFile=$state/controller.pid" "SlurmdPidFile=$state/node.pid" \
    CommunicationParameters=NoInAddrAny,NoCtldInAddrAny ProctrackType=proctrack/linuxproc \
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides \
    SchedulerParameters=sched_interval=1,batch_sched_delay=0 \
    "NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000" "PartitionName=test Nodes=ALL Default=YES"

trap 'kill $(jobs -p); wait; rm -rf "$state"' EXIT
mungekey --create --keyfile "$state/key"
munged --foreground --force --key-file "$state/key" --socket "$state/socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/seed" &>"$state/munge.log" &
timeout 10 bash -c "until [ -S '$state/socket' ]; do sleep 0.1; done"
slurmctld -D &>"$state/controller.log" &
slurmd -D &>"$state/node.log" &
timeout 60 bash -c 'until sinfo --noheader --states=idle --format=%N | grep -q .; do sleep 1; done'
"$@"
