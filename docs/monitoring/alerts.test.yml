# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: wait and throttling are told apart, and slices stay quiet
    interval: 1m
    input_series:
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/starved.service"}
        values: 0+30x30
      - series: perfwatch_cgroup_wait_seconds_total{instance="a", cgroup="/starved.service"}
        values: 0+30x30
      - series: perfwatch_cgroup_throttled_seconds_total{instance="a", cgroup="/starved.service"}
        values: 0+0x30
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/busy.service"}
        values: 0+600x30
      - series: perfwatch_cgroup_wait_seconds_total{instance="a", cgroup="/busy.service"}
        values: 0+30x30
      - series: perfwatch_cgroup_throttled_seconds_total{instance="a", cgroup="/busy.service"}
        values: 0+0x30
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/limited.service"}
        values: 0+12x30
      - series: perfwatch_cgroup_wait_seconds_total{instance="a", cgroup="/limited.service"}
        values: 0+48x30
      - series: perfwatch_cgroup_throttled_seconds_total{instance="a", cgroup="/limited.service"}
        values: 0+48x30
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/some.slice"}
        values: 0+30x30
      - series: perfwatch_cgroup_wait_seconds_total{instance="a", cgroup="/some.slice"}
        values: 0+60x30
      - series: perfwatch_cgroup_throttled_seconds_total{instance="a", cgroup="/some.slice"}
        values: 0+20x30
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/docker/abc"}
        values: 0+30x30
      - series: perfwatch_cgroup_wait_seconds_total{instance="a", cgroup="/docker/abc"}
        values: 0+30x30
      - series: perfwatch_cgroup_container_info{instance="a", cgroup="/docker/abc", container="web"}
        values: 1+0x30
    alert_rule_test:
      - alertname: CgroupWaitsForCpu
        eval_time: 5m
        exp_alerts: []
      - alertname: CgroupWaitsForCpu
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /starved.service}
            exp_annotations:
              summary: "/starved.service on a waits for a CPU"
              description: "See who has the CPU with: perfwatchctl why --since 15m --cgroup PATH"
          - exp_labels: {severity: warning, instance: a, cgroup: /docker/abc}
            exp_annotations:
              summary: "/docker/abc on a waits for a CPU"
              description: "See who has the CPU with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /limited.service}
            exp_annotations:
              summary: "/limited.service on a is held back by a CPU limit"
              description: "Find the limit with: perfwatchctl why --since 15m --cgroup PATH"

  - name: major faults
    interval: 1m
    input_series:
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/thrashing.service"}
        values: 0+1x30
      - series: perfwatch_cgroup_major_faults_total{instance="a", cgroup="/thrashing.service"}
        values: 0+12000x30
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/calm.service"}
        values: 0+1x30
      - series: perfwatch_cgroup_major_faults_total{instance="a", cgroup="/calm.service"}
        values: 0+60x30
    alert_rule_test:
      - alertname: CgroupMajorFaults
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /thrashing.service}
            exp_annotations:
              summary: "/thrashing.service on a keeps reading its pages from disk"
              description: "It is probably short of memory. Check its limit and the host's."

  - name: lasting trouble alerts, and a hiccup does not
    interval: 1m
    input_series:
      - series: up{job="perfwatch", instance="sick"}
        values: 0+0x30
      - series: up{job="perfwatch", instance="well"}
        values: 1 0 1+0x28
      - series: perfwatch_lost_records_total{instance="sick"}
        values: 0+10x30
      - series: perfwatch_lost_records_total{instance="well"}
        values: 0 50+0x29
      - series: perfwatch_tick_delay_seconds{instance="sick"}
        values: 0.5+0x30
      - series: perfwatch_tick_delay_seconds{instance="well"}
        values: 0+0x14 3 0+0x14
      - series: perfwatch_uncounted_cgroups{instance="sick"}
        values: 3+0x30
      - series: perfwatch_uncounted_cgroups{instance="well"}
        values: 0+0x30
      - series: perfwatch_folded_cgroups{instance="sick"}
        values: 0+0x30
      - series: perfwatch_folded_cgroups{instance="well"}
        values: 0+0x30
      - series: perfwatch_worker_restarts_total{instance="sick"}
        values: 0+1x30
      - series: perfwatch_worker_restarts_total{instance="well"}
        values: 0 1+0x29
      - series: perfwatch_worker_dropped_stacks_total{instance="sick"}
        values: 0+600x30
      - series: perfwatch_worker_dropped_stacks_total{instance="well"}
        values: 0+6x30
      - series: perfwatch_resident_memory_bytes{instance="sick"}
        values: 1200000000+0x30
      - series: perfwatch_resident_memory_bytes{instance="well"}
        values: 50000000+0x30
      - series: perfwatch_worker_resident_memory_bytes{instance="sick"}
        values: 1000000000+0x30
      - series: perfwatch_worker_resident_memory_bytes{instance="well"}
        values: 50000000+0x30
    alert_rule_test:
      - alertname: PerfwatchDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, job: perfwatch}
            exp_annotations:
              summary: "perfwatchd on sick does not answer"
              description: "See: systemctl status perfwatchd"
      - alertname: PerfwatchLosesRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "perfwatchd on sick loses records"
              description: "Its figures may be too low. Give it more CPU, or lower sample-hz."
      - alertname: PerfwatchTicksLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "perfwatchd on sick runs late"
              description: "See: perfwatchctl why --cgroup perfwatchd"
      - alertname: PerfwatchMissesCgroups
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick}
            exp_annotations:
              summary: "perfwatchd on sick has no figures for some cgroups"
              description: "See which, and why, with: perfwatchctl status"
      - alertname: PerfwatchWorkerRestarts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick}
            exp_annotations:
              summary: "The symbol worker on sick keeps restarting"
              description: "Profiles have stacks cut short. See: journalctl -u perfwatchd"
      - alertname: PerfwatchDropsStacks
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick}
            exp_annotations:
              summary: "The symbol worker on sick does not keep up"
              description: "Profiles have stacks cut short. Lower sample-hz."
      - alertname: PerfwatchMemoryHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "perfwatchd on sick takes more than 2 GiB"
              description: "Lower the memory keys in perfwatchd.conf, or raise the unit's MemoryMax=."

  - name: waits off the CPU alert when they rise, and not where they are usual
    interval: 1m
    input_series:
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x81
      - series: perfwatch_cgroup_cpu_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+1x81
      - series: perfwatch_cgroup_disk_wait_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x60 120+60x20
      - series: perfwatch_cgroup_disk_wait_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+120x81
      - series: perfwatch_cgroup_memory_wait_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x60 120+60x20
      - series: perfwatch_cgroup_memory_wait_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+0x81
      - series: perfwatch_cgroup_lock_wait_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x60 120+60x20
      - series: perfwatch_cgroup_lock_wait_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+120x81
      - series: perfwatch_cgroup_peer_wait_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x60 120+60x20
      - series: perfwatch_cgroup_peer_wait_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+120x81
      - series: perfwatch_cgroup_frozen_seconds_total{instance="a", cgroup="/hurt.service"}
        values: 0+1x60 120+60x20
      - series: perfwatch_cgroup_frozen_seconds_total{instance="a", cgroup="/usual.service"}
        values: 0+0x81
      - series: perfwatch_cgroup_oom_kills_total{instance="a", cgroup="/hurt.service"}
        values: 0+0x70 1+0x10
      - series: perfwatch_cgroup_oom_kills_total{instance="a", cgroup="/usual.service"}
        values: 0+0x81
    alert_rule_test:
      - alertname: CgroupWaitsForDisk
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a waits for a disk more than usual"
              description: "See who loads the disk with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupWaitsForMemory
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a is short of memory"
              description: "Find the limit, or who took the memory, with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupWaitsForLocks
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a waits for locks more than usual"
              description: "Find the lock with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupWaitsForPeers
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a waits for answers more than usual"
              description: "Find the slow peer with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupFrozen
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a is frozen"
              description: "See since when with: perfwatchctl why --since 15m --cgroup PATH"
      - alertname: CgroupOomKill
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /hurt.service}
            exp_annotations:
              summary: "/hurt.service on a had a process killed for want of memory"
              description: "Find the process and the limit with: perfwatchctl why --since 15m --cgroup PATH"
