# shellcheck shell=bash
# Keeps what a kubelet or a container engine does from reaching the machine that it runs on.

# Moves this process into a new child cgroup in each hierarchy, which a node then takes for the root.
enter_cgroups() {
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # In version 2, only the root can both hold processes and hand controllers down.
    mkdir "/sys/fs/cgroup/$1" && echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
    return
  fi
  local controllers path own
  while IFS=: read -r _ controllers path; do
    [ -n "$controllers" ] || continue
    own=/sys/fs/cgroup/${controllers#name=}$path
    mkdir "$own/$1"
    if [ "$controllers" = cpuset ]; then cp "$own/cpuset.cpus" "$own/cpuset.mems" "$own/$1/"; fi
    echo 0 >"$own/$1/cgroup.procs"
  done <<<"$(cat /proc/self/cgroup)"
}

# In a new cgroup and mount namespace: shows its own cgroups as the roots.
mount_own_cgroups() {
  local controllers
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -t sysfs sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init && echo 0 >/sys/fs/cgroup/init/cgroup.procs
    controllers=$(sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers)
    echo "$controllers" >/sys/fs/cgroup/cgroup.subtree_control
  else
    umount --recursive /sys/fs/cgroup
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    cut -d: -f2 /proc/self/cgroup | grep . | while read -r controllers; do
      mkdir "/sys/fs/cgroup/${controllers#name=}"
      mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done
  fi
}

# remove_cgroups PATTERN. They are the one thing that outlives a namespace.
remove_cgroups() {
  for _ in $(seq 50); do
    find /sys/fs/cgroup -depth -type d \( -path "*/$1" -o -path "*/$1/*" \) -delete 2>/dev/null && return
    sleep 0.2
  done
}

# shield_sysctls FOLDER. These are machine-wide. A kubelet that finds the values that it wants does not set them.
shield_sysctls() {
  local setting
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"$1/${setting//\//.}"
    mount --bind "$1/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
}
