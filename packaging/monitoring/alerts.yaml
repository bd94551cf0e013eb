# Prometheus alert rules. The job that scrapes the workers is taken to be called millrace.
groups:
  - name: millrace
    rules:
      - alert: MillraceWorkerDown
        expr: up{job="millrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Worker {{ $labels.instance }} does not answer."}
      - alert: MillraceFailed
        expr: millrace_connector_state{state="failed"} == 1 or millrace_task_state{state="failed"} == 1 or millrace_query_state{state="failed"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.connector }}{{ $labels.query }} has failed. Its status says why."}
      - alert: MillraceUnassigned
        expr: min by (connector, task) (millrace_task_state{state="unassigned"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No worker runs task {{ $labels.task }} of {{ $labels.connector }}."}
      - alert: MillraceStuck
        expr: time() - millrace_task_last_progress_timestamp_seconds > 600 and ignoring (state) millrace_task_state{state="paused"} == 0
        labels: {severity: warning}
        annotations: {summary: "Task {{ $labels.task }} of {{ $labels.connector }} has made no progress for ten minutes."}
      - alert: MillraceLagging
        expr: millrace_task_lag_seconds > 300 or millrace_query_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.connector }}{{ $labels.query }} is more than five minutes behind."}
      - alert: MillraceBadRecords
        expr: >-
          increase(millrace_task_dead_letters_total[10m]) > 0 or increase(millrace_task_skipped_total[10m]) > 0
          or increase(millrace_query_failed_records_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.connector }}{{ $labels.query }} has set records aside. See its dead letters, its log or the processing log."}
