# Prometheus alert rules for perfwatch. Test a change with: promtool test rules alerts.test.yml
groups:
  - name: perfwatch-workloads
    rules:
      # Only services and containers alert. Their parent slices would repeat the same alert.
      - alert: CgroupWaitsForCpu
        expr: |
          (
              rate(perfwatch_cgroup_wait_seconds_total[5m])
            - (rate(perfwatch_cgroup_throttled_seconds_total[5m])
               or 0 * rate(perfwatch_cgroup_wait_seconds_total[5m]))
            > 0.25
            > 0.5 * rate(perfwatch_cgroup_cpu_seconds_total[5m])
          )
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} waits for a CPU"
          description: "See who has the CPU with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupThrottled
        expr: |
          (
              rate(perfwatch_cgroup_throttled_seconds_total[5m])
            > 0.05
            > 0.25 * rate(perfwatch_cgroup_cpu_seconds_total[5m])
          )
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} is held back by a CPU limit"
          description: "Find the limit with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupMajorFaults
        expr: |
          rate(perfwatch_cgroup_major_faults_total[5m]) > 100
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} keeps reading its pages from disk"
          description: "It is probably short of memory. Check its limit and the host's."

      # Many healthy services wait for disks, locks and peers all day, so those rules look for a rise.
      - alert: CgroupWaitsForDisk
        expr: |
          rate(perfwatch_cgroup_disk_wait_seconds_total[5m]) > 0.5
          > 3 * avg_over_time(rate(perfwatch_cgroup_disk_wait_seconds_total[5m])[1d:5m] offset 15m)
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} waits for a disk more than usual"
          description: "See who loads the disk with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupWaitsForMemory
        expr: |
          rate(perfwatch_cgroup_memory_wait_seconds_total[5m]) > 0.1
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} is short of memory"
          description: "Find the limit, or who took the memory, with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupWaitsForLocks
        expr: |
          rate(perfwatch_cgroup_lock_wait_seconds_total[5m]) > 0.5
          > 3 * avg_over_time(rate(perfwatch_cgroup_lock_wait_seconds_total[5m])[1d:5m] offset 15m)
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} waits for locks more than usual"
          description: "Find the lock with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupWaitsForPeers
        expr: |
          rate(perfwatch_cgroup_peer_wait_seconds_total[5m]) > 0.5
          > 3 * avg_over_time(rate(perfwatch_cgroup_peer_wait_seconds_total[5m])[1d:5m] offset 15m)
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} waits for answers more than usual"
          description: "Find the slow peer with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupFrozen
        expr: |
          rate(perfwatch_cgroup_frozen_seconds_total[5m]) > 0.5
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} is frozen"
          description: "See since when with: perfwatchctl why --since 15m --cgroup PATH"

      - alert: CgroupOomKill
        expr: |
          increase(perfwatch_cgroup_oom_kills_total[10m]) > 0
          and on (instance, cgroup) (
               perfwatch_cgroup_cpu_seconds_total{cgroup=~".*\\.service"}
            or perfwatch_cgroup_container_info{container!=""}
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} on {{ $labels.instance }} had a process killed for want of memory"
          description: "Find the process and the limit with: perfwatchctl why --since 15m --cgroup PATH"

  - name: perfwatch-health
    rules:
      - alert: PerfwatchDown
        expr: up{job="perfwatch"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "perfwatchd on {{ $labels.instance }} does not answer"
          description: "See: systemctl status perfwatchd"

      - alert: PerfwatchLosesRecords
        expr: rate(perfwatch_lost_records_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "perfwatchd on {{ $labels.instance }} loses records"
          description: "Its figures may be too low. Give it more CPU, or lower sample-hz."

      - alert: PerfwatchTicksLate
        expr: quantile_over_time(0.5, perfwatch_tick_delay_seconds[5m]) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "perfwatchd on {{ $labels.instance }} runs late"
          description: "See: perfwatchctl why --cgroup perfwatchd"

      - alert: PerfwatchMissesCgroups
        expr: perfwatch_uncounted_cgroups + perfwatch_folded_cgroups > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "perfwatchd on {{ $labels.instance }} has no figures for some cgroups"
          description: "See which, and why, with: perfwatchctl status"

      - alert: PerfwatchWorkerRestarts
        expr: increase(perfwatch_worker_restarts_total[30m]) > 3
        labels:
          severity: info
        annotations:
          summary: "The symbol worker on {{ $labels.instance }} keeps restarting"
          description: "Profiles have stacks cut short. See: journalctl -u perfwatchd"

      - alert: PerfwatchDropsStacks
        expr: rate(perfwatch_worker_dropped_stacks_total[5m]) > 5
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The symbol worker on {{ $labels.instance }} does not keep up"
          description: "Profiles have stacks cut short. Lower sample-hz."

      - alert: PerfwatchMemoryHigh
        expr: |
          perfwatch_resident_memory_bytes
          + (perfwatch_worker_resident_memory_bytes or 0 * perfwatch_resident_memory_bytes)
          > 2 * 1024 ^ 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "perfwatchd on {{ $labels.instance }} takes more than 2 GiB"
          description: "Lower the memory keys in perfwatchd.conf, or raise the unit's MemoryMax=."
