groups:
  - name: flowrank
    rules:
      - alert: FlowRankUnreachable
        expr: up{job="flowrank"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape FlowRank.
          description: Check the web processes, and that the scrape sends METRICS_TOKEN.

      - alert: FlowRankStoreDown
        expr: flowrank_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.store }} is not answering."
          description: Without PostgreSQL, submits are refused. Without Redis, scores are accepted and wait. For the index, flowrank_redis_node_up names the server.

      - alert: FlowRankDiskFull
        expr: max_over_time(flowrank_problem{code="disk_full"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL's disk is full, so scores are refused.
          description: Give it more room. Senders must retry meanwhile. Afterwards, consider flowrank prune.

      - alert: FlowRankDatabaseReadOnly
        expr: max_over_time(flowrank_problem{code="database_read_only"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The database is read-only, so scores are refused.
          description: DATABASE_URL may lead to a standby. Some managed hosts also do this when the disk is full.

      - alert: FlowRankSecondInstall
        expr: max_over_time(flowrank_problem{code="second_install"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Two installs share this database, each with its own Redis.
          description: The workers of one stand by, and its boards are stale. Stop it, or give both the same REDIS_URL.

      - alert: FlowRankRedisFull
        expr: max_over_time(flowrank_problem{code="redis_full"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis is refusing writes for lack of memory, so boards are stale or cannot be rebuilt.
          description: Raise its maxmemory. Scores are accepted meanwhile, and show once there is room.

      - alert: FlowRankDatabaseUnsafe
        expr: max_over_time(flowrank_problem{code="database_unsafe"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A setting of PostgreSQL could lose acknowledged scores.
          description: Run flowrank check --deploy, which names it and gives the fix.

      - alert: FlowRankWorkersSilent
        expr: flowrank_sweep_age_seconds > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is reporting, so every live board is stale.
          description: Check beat and the workers of the scores queue.

      - alert: FlowRankBacklogOld
        expr: flowrank_backlog_oldest_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Scores have waited over 10 s at the {{ $labels.stage }} stage.
          description: At apply, look at the workers and PostgreSQL. At project, look at Redis and for a rebuild.

      - alert: FlowRankBacklogLarge
        expr: sum(max by (stage) (flowrank_backlog_events)) > 1000000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a million events wait, across all modes.
          description: Only PostgreSQL's disk bounds the total. Check its free space, and add workers.

      - alert: FlowRankFreshnessMissed
        expr: |
          sum(rate(flowrank_freshness_seconds_bucket{le="1.0"}[5m]))
            / sum(rate(flowrank_freshness_seconds_count[5m])) < 0.99
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of scores take more than 1 s to show.
          description: Add workers, or find what slows PostgreSQL or Redis.

      - alert: FlowRankReadsSlow
        expr: |
          histogram_quantile(0.99, sum by (endpoint, le) (
            rate(flowrank_request_seconds_bucket{endpoint=~"top|rank|around|friends_board"}[5m])
          )) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 of {{ $labels.endpoint }} reads is over 50 ms.
          description: Look at the CPU of Redis and of the web processes, and at the hottest boards.

      - alert: FlowRankAcceptingSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(flowrank_accept_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 of accepting is over 500 ms.
          description: Look at PostgreSQL's disk and locks.

      - alert: FlowRankRequestsFailing
        expr: |
          sum(rate(flowrank_requests_total{status=~"5..",endpoint!="ready"}[5m]))
            / sum(rate(flowrank_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests get a 5xx.
          description: The web log has the cause of each 500, under the request's ID.

      - alert: FlowRankEventsUnrecorded
        expr: |
          sum(rate(flowrank_events_total{outcome="unrecorded"}[2m])) > 0
            or sum(rate(flowrank_requests_total{endpoint=~"scores|batch",status=~"429|5.."}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Events are being turned away, and are lost unless their senders retry.
          description: PostgreSQL is failing, or the load is over a rate limit or over capacity.

      - alert: FlowRankEventsConflicting
        expr: sum(increase(flowrank_events_total{outcome="conflict"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: A sender is using one eventId for different results.
          description: Only the first result under each ID counts. Fix how the sender makes its IDs.

      - alert: FlowRankDriftFound
        expr: time() - (flowrank_drift_found_timestamp_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: Drift of kind {{ $labels.kind }} was found in the last hour.
          description: Even if it has been repaired, something changed the data. The console names the board.

      - alert: FlowRankDriftUnrepaired
        expr: flowrank_drifted_boards > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Drift of kind {{ $labels.kind }} has not been repaired.
          description: Run flowrank verify on the board that the console names.

      - alert: FlowRankWorkOverdue
        expr: |
          flowrank_waiting_oldest_seconds{kind=~"correction|erasure|finalization|season_step|player_change"} > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} has waited over 15 minutes.
          description: Check the workers of the background queue, and their log.

      - alert: FlowRankWaitingTooLong
        expr: |
          flowrank_waiting_oldest_seconds{kind=~"hold|verdict|withheld_grant|season_review|bulk_decision|webhook"} > 86400
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} has waited over a day.
          description: The console's home page lists what needs a person.

      - alert: FlowRankRevisionNeeded
        expr: flowrank_waiting{kind="upheld_grant"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A winner's case was upheld, and their prize stays where it is until the season is revised.
          description: The console's home page names the season. A manager must ask for its revision.

      - alert: FlowRankRestoring
        expr: flowrank_waiting{kind="restore_hold"} > 0
        labels: {severity: critical}
        annotations:
          summary: The database was restored, so seasons, rewards, webhooks and players' reads are on hold.
          description: Have game servers send again what they sent after the backup. Then run `flowrank resume`, with `--from DATABASE_URL` if the old database still answers.

      - alert: FlowRankConsumerBehind
        expr: flowrank_waiting_oldest_seconds{kind="kafka_lag"} > 600
        labels: {severity: warning}
        annotations:
          summary: A Kafka consumer has been behind or away for 10 minutes. Its game's ended seasons wait for it.
          description: Start it, or add consumers. For a topic that is no longer used, run `flowrank consume TOPIC --retire`.

      - alert: FlowRankMessagesSetAside
        expr: flowrank_waiting{kind="aside_message"} > 0
        labels: {severity: warning}
        annotations:
          summary: Messages from Kafka were refused, and count on no board.
          description: Run `flowrank aside list GAME`, then retry or discard them before their season closes.

      - alert: FlowRankMessagesLost
        expr: flowrank_waiting{kind="kafka_gap"} > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before they were read.
          description: Run `flowrank gaps list GAME`. Have the producers send that period again, then dismiss the gap.

      - alert: FlowRankWebhookFailed
        expr: flowrank_waiting{kind="failed_delivery"} > 0
        labels: {severity: critical}
        annotations:
          summary: Webhook messages failed after every retry, and may hold unpaid rewards.
          description: The console's home page names the webhook. Fix its receiver and resend them, or dismiss them.

      - alert: FlowRankWebhookDisabled
        expr: flowrank_waiting{kind="disabled_delivery"} > 0
        labels: {severity: warning}
        annotations:
          summary: Messages are waiting for a webhook that is disabled.
          description: The console's home page names the webhook. Enable it or delete it. A receiver disables it by answering 410.

      - alert: FlowRankLiveClientsBehind
        expr: |
          sum(rate(flowrank_live_skipped_total[5m])) / sum(rate(flowrank_live_messages_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Live clients are skipping over one state for every ten messages.
          description: Look at the network and the CPU of the web processes.

      - alert: FlowRankRedisMemoryHigh
        expr: |
          flowrank_redis_memory_bytes
            / (flowrank_redis_memory_limit_bytes > 0 or flowrank_redis_host_memory_bytes) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis at {{ $labels.node }} has used 85% of its memory.
          description: A rebuild needs room for a second copy of its board. Add memory, or archive seasons sooner.

      - alert: FlowRankRedisEvicting
        expr: increase(flowrank_redis_evicted_keys_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Redis at {{ $labels.node }} is evicting keys, which forces rebuilds.
          description: Set maxmemory-policy to noeviction.

      - alert: FlowRankRedisBusy
        expr: rate(flowrank_redis_cpu_seconds_total[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis at {{ $labels.node }} is using over 80% of its one core.
          description: The hottest boards show where the load is.
