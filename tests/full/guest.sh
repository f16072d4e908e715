#!/usr/bin/env bash
# Runs inside the NUMA guest. Each scene leaves out/SCENE.RANK.* for test_guest.py to judge.
set -euo pipefail
mkdir -p /tmp/bin out
cp shunter shunter-bind /tmp/bin
ln -s shunter-bind /tmp/bin/gpurun
export PATH=/tmp/bin:$PATH OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# A rank's program: what the kernel says of it.
cat >/tmp/bin/report <<'END'
#!/bb/sh
to=/mnt/out/$1.${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-${RANK:-0}}}}
/bb/cat /proc/$$/status /proc/$$/numa_maps >"$to"
/bb/env >>"$to"
END
chmod +x /tmp/bin/report

# The test devices become four NVIDIA GPUs, each with an InfiniBand NIC beside it.
mount -t tmpfs none /proc/driver
mount -t tmpfs none /sys/class
minor=0
for bus in 2 4 6 8; do
  mkdir -p "/proc/driver/nvidia/gpus/0000:${bus}1:00.0" "/sys/class/infiniband/mlx5_$minor/ports/1"
  printf 'Model: \t Test GPU\nDevice Minor: \t %s\n' $minor >"/proc/driver/nvidia/gpus/0000:${bus}1:00.0/information"
  mknod /dev/nvidia$minor c 195 $minor
  ln -s "$(realpath "/sys/bus/pci/devices/0000:${bus}2:00.0")" "/sys/class/infiniband/mlx5_$minor/device"
  echo '4: ACTIVE' >"/sys/class/infiniband/mlx5_$minor/ports/1/state"
  minor=$((minor + 1))
done

# ranks COUNT COMMAND...: with the variables set by hand
ranks() {
  local rank
  for ((rank = 0; rank < $1; ++rank)); do RANK=$rank LOCAL_RANK=$rank LOCAL_WORLD_SIZE=$1 "${@:2}"; done
}

# in_cgroup CONTROLLER FILE VALUE COMMAND...
in_cgroup() {
  mkdir -p "/run/$1"
  mount -t cgroup -o "$1" none "/run/$1"
  mkdir "/run/$1/job"
  [[ $1 != cpuset ]] || echo 0-1,4 >/run/cpuset/job/cpuset.mems
  echo "$3" >"/run/$1/job/$2"
  (echo $BASHPID >"/run/$1/job/cgroup.procs" && "${@:4}")
}

ranks 4 shunter-bind --nic ucx -- report default
ranks 8 shunter-bind -- report eight
for mode in bind local interleave host none; do ranks 1 shunter-bind --mem $mode -- report mem-$mode; done
ranks 2 shunter-bind --gpus-per-rank 2 -- report two-gpus
CUDA_VISIBLE_DEVICES='' ranks 2 shunter-bind -- report no-gpu
ranks 2 gpurun -nm report gpurun-nm
ranks 1 numactl --membind=4 shunter-bind -- report inherited-policy
in_cgroup devices devices.deny 'c 195:0 rwm' ranks 2 shunter-bind -- report device-cgroup
in_cgroup cpuset cpuset.cpus 0-7 mpirun.openmpi -np 2 shunter-bind -- report cpuset 2>out/cpuset.err

mpirun.openmpi -np 2 shunter-bind -- report openmpi-default
mpirun.openmpi -np 2 --bind-to core shunter-bind -- report openmpi-deliberate 2>out/openmpi-deliberate.err
mpirun.mpich -np 2 shunter-bind -- report mpich
mpirun.mpich -np 2 -bind-to core shunter-bind -- report mpich-deliberate

printf 'name = "guest"\ncommand = ["report", "run"]\n' >/run/job.toml
shunter run /run/job.toml --out /run/runs

# audit SCENE WRAPPER...: two ranks that hold some memory, audited as they run
audit() {
  local pids=() rank
  for rank in 0 1; do
    LOCAL_RANK=$rank LOCAL_WORLD_SIZE=2 HSA_XNACK=1 "${@:2}" \
      bash -c "printf -v held '%4000000s' x; : >/run/$1.$rank; read -rt 300 <> <(:)" &
    pids+=($!)
  done
  until [[ -e /run/$1.0 && -e /run/$1.1 ]]; do sleep 0.2; done
  shunter audit --json >"out/$1.json" || true
  kill "${pids[@]}"
  wait "${pids[@]}" || true
}
audit audit-bound shunter-bind --
audit audit-formula numactl --physcpubind=0 --membind=0

# The cluster has a /proc of its own, so its tasks must be shown the GPUs again.
cp -a /proc/driver /tmp/driver
cat >/tmp/bin/with-gpus <<'END'
#!/bin/sh
exec unshare --mount sh -c 'mount --bind /tmp/driver /proc/driver && exec "$@"' sh "$@"
END
cat >/tmp/bin/under-slurm <<'END'
#!/bin/bash
set -eu
srun -N1 -n2 -c2 shunter-bind -- report srun-per-task
srun -N1 -n2 -c2 --cpu-bind=none shunter-bind -- report srun-shared
sbatch --wait -N1 --exclusive -o /mnt/out/batch.log --wrap 'set -e
  srun -n2 -c8 --cpu-bind=none with-gpus shunter-bind -- report srun-exclusive
  srun -n2 -c8 --cpu-bind=mask_cpu:0xff,0xff00 with-gpus shunter-bind --cpus exclusive -- report srun-overruled
  srun -n2 -c8 $SRUN_OPTIONS report srun-options'
END
chmod +x /tmp/bin/with-gpus /tmp/bin/under-slurm
SRUN_OPTIONS=$(shunter plan --ranks 2 --srun) LAB_TASK_PLUGIN=task/affinity \
  LAB_CPUS='Sockets=4 CoresPerSocket=2 ThreadsPerCore=2' ./with-slurm under-slurm
