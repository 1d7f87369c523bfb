# Run with: promtool test rules alerts.test.yml
# In each test all is well for nine minutes, and then goes wrong.
rule_files:
  - alerts.yml

tests:
  - name: FlowRankUnreachable
    interval: 1m
    input_series:
      - series: up{job="flowrank"}
        values: 1x9 0x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankUnreachable"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, job) (ALERTS{alertname="FlowRankUnreachable",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankUnreachable",job="flowrank"}', value: 1}]

  - name: FlowRankStoreDown
    interval: 1m
    input_series:
      - series: flowrank_store_up{store="redis"}
        values: 1x9 0x20
      - series: flowrank_store_up{store="postgres"}
        values: 1x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankStoreDown"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, store) (ALERTS{alertname="FlowRankStoreDown",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankStoreDown",store="redis"}', value: 1}]

  - name: FlowRankDiskFull
    interval: 1m
    input_series:
      - series: flowrank_problem{code="disk_full"}
        values: 0x9 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankDiskFull"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankDiskFull",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankDiskFull"}', value: 1}]

  - name: FlowRankDatabaseReadOnly
    interval: 1m
    input_series:
      - series: flowrank_problem{code="database_read_only"}
        values: 0x9 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankDatabaseReadOnly"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankDatabaseReadOnly",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankDatabaseReadOnly"}', value: 1}]

  - name: FlowRankSecondInstall
    interval: 1m
    input_series:
      - series: flowrank_problem{code="second_install"}
        values: 0x9 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankSecondInstall"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankSecondInstall",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankSecondInstall"}', value: 1}]

  - name: FlowRankRedisFull
    interval: 1m
    input_series:
      - series: flowrank_problem{code="redis_full"}
        values: 0x9 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRedisFull"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRedisFull",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRedisFull"}', value: 1}]

  - name: FlowRankDatabaseUnsafe
    interval: 1m
    input_series:
      - series: flowrank_problem{code="database_unsafe"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankDatabaseUnsafe"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankDatabaseUnsafe",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankDatabaseUnsafe"}', value: 1}]

  - name: FlowRankWorkersSilent
    interval: 1m
    input_series:
      - series: flowrank_sweep_age_seconds
        values: 0.4x9 30+60x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankWorkersSilent"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankWorkersSilent",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankWorkersSilent"}', value: 1}]

  - name: FlowRankBacklogOld
    interval: 1m
    input_series:
      - series: flowrank_backlog_oldest_seconds{stage="apply"}
        values: 0.2x4 40 0.2x3 30+60x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankBacklogOld"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, stage) (ALERTS{alertname="FlowRankBacklogOld",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankBacklogOld",stage="apply"}', value: 1}]

  - name: FlowRankBacklogLarge
    interval: 1m
    input_series:
      - series: flowrank_backlog_events{stage="apply"}
        values: 600000x30
      - series: flowrank_backlog_events{stage="project"}
        values: 0x9 600000x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankBacklogLarge"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankBacklogLarge",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankBacklogLarge"}', value: 1}]

  - name: FlowRankFreshnessMissed
    interval: 1m
    input_series:
      - series: flowrank_freshness_seconds_bucket{le="1.0"}
        values: 0+995x9 9905+950x20
      - series: flowrank_freshness_seconds_count
        values: 0+1000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankFreshnessMissed"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankFreshnessMissed",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankFreshnessMissed"}', value: 1}]

  - name: FlowRankReadsSlow
    interval: 1m
    input_series:
      - series: flowrank_request_seconds_bucket{endpoint="rank",le="0.05"}
        values: 0+995x9 9855+900x20
      - series: flowrank_request_seconds_bucket{endpoint="rank",le="0.1"}
        values: 0+1000x30
      - series: flowrank_request_seconds_bucket{endpoint="rank",le="+Inf"}
        values: 0+1000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankReadsSlow"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, endpoint) (ALERTS{alertname="FlowRankReadsSlow",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankReadsSlow",endpoint="rank"}', value: 1}]

  - name: FlowRankAcceptingSlow
    interval: 1m
    input_series:
      - series: flowrank_accept_seconds_bucket{le="0.5"}
        values: 0+995x9 9855+900x20
      - series: flowrank_accept_seconds_bucket{le="1.0"}
        values: 0+1000x30
      - series: flowrank_accept_seconds_bucket{le="+Inf"}
        values: 0+1000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankAcceptingSlow"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankAcceptingSlow",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankAcceptingSlow"}', value: 1}]

  - name: FlowRankRequestsFailing
    interval: 1m
    input_series:
      - series: flowrank_requests_total{endpoint="top",status="503"}
        values: 0+1x9 100+100x20
      - series: flowrank_requests_total{endpoint="top",status="200"}
        values: 0+1000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRequestsFailing"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRequestsFailing",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRequestsFailing"}', value: 1}]

  - name: FlowRankEventsUnrecorded
    interval: 1m
    input_series:
      - series: flowrank_events_total{outcome="unrecorded"}
        values: 0 0 5x7 10+5x20
      - series: flowrank_requests_total{endpoint="scores",status="400"}
        values: 0+9x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankEventsUnrecorded"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankEventsUnrecorded",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankEventsUnrecorded"}', value: 1}]

  - name: FlowRankEventsConflicting
    interval: 1m
    input_series:
      - series: flowrank_events_total{outcome="conflict"}
        values: 0x9 5+5x20
      - series: flowrank_events_total{outcome="duplicate"}
        values: 0+100x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankEventsConflicting"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankEventsConflicting",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankEventsConflicting"}', value: 1}]

  - name: FlowRankDriftFound
    interval: 1m
    input_series:
      - series: flowrank_drift_found_timestamp_seconds{kind="index"}
        values: 0x9 600x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankDriftFound"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, kind) (ALERTS{alertname="FlowRankDriftFound",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankDriftFound",kind="index"}', value: 1}]

  - name: FlowRankDriftUnrepaired
    interval: 1m
    input_series:
      - series: flowrank_drifted_boards{kind="standing"}
        values: 0 1 1 0x6 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankDriftUnrepaired"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, kind) (ALERTS{alertname="FlowRankDriftUnrepaired",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankDriftUnrepaired",kind="standing"}', value: 1}]

  - name: FlowRankWorkOverdue
    interval: 1m
    input_series:
      - series: flowrank_waiting_oldest_seconds{kind="correction"}
        values: 360+60x30
      - series: flowrank_waiting_oldest_seconds{kind="hold"}
        values: 5000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankWorkOverdue"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, kind) (ALERTS{alertname="FlowRankWorkOverdue",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankWorkOverdue",kind="correction"}', value: 1}]

  - name: FlowRankWaitingTooLong
    interval: 1m
    input_series:
      - series: flowrank_waiting_oldest_seconds{kind="hold"}
        values: 85860+60x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankWaitingTooLong"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname, kind) (ALERTS{alertname="FlowRankWaitingTooLong",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankWaitingTooLong",kind="hold"}', value: 1}]

  - name: FlowRankRevisionNeeded
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="upheld_grant"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRevisionNeeded"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRevisionNeeded",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRevisionNeeded"}', value: 1}]

  - name: FlowRankRestoring
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="restore_hold"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRestoring"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRestoring",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRestoring"}', value: 1}]

  - name: FlowRankConsumerBehind
    interval: 1m
    input_series:
      - series: flowrank_waiting_oldest_seconds{kind="kafka_lag"}
        values: 0+60x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankConsumerBehind"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankConsumerBehind",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankConsumerBehind"}', value: 1}]

  - name: FlowRankMessagesSetAside
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="aside_message"}
        values: 0x9 2x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankMessagesSetAside"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankMessagesSetAside",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankMessagesSetAside"}', value: 1}]

  - name: FlowRankMessagesLost
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="kafka_gap"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankMessagesLost"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankMessagesLost",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankMessagesLost"}', value: 1}]

  - name: FlowRankWebhookFailed
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="failed_delivery"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankWebhookFailed"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankWebhookFailed",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankWebhookFailed"}', value: 1}]

  - name: FlowRankWebhookDisabled
    interval: 1m
    input_series:
      - series: flowrank_waiting{kind="disabled_delivery"}
        values: 0x9 1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankWebhookDisabled"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankWebhookDisabled",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankWebhookDisabled"}', value: 1}]

  - name: FlowRankLiveClientsBehind
    interval: 1m
    input_series:
      - series: flowrank_live_skipped_total
        values: 0+10x9 500+500x20
      - series: flowrank_live_messages_total{type="patch"}
        values: 0+1000x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankLiveClientsBehind"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankLiveClientsBehind",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankLiveClientsBehind"}', value: 1}]

  - name: FlowRankRedisMemoryHigh
    interval: 1m
    input_series:
      - series: flowrank_redis_memory_bytes{node="a"}
        values: 50x9 90x20
      - series: flowrank_redis_memory_limit_bytes{node="a"}
        values: 0x30
      - series: flowrank_redis_host_memory_bytes{node="a"}
        values: 100x30
      - series: flowrank_redis_memory_bytes{node="b"}
        values: 5x9 9x20
      - series: flowrank_redis_memory_limit_bytes{node="b"}
        values: 10x30
      - series: flowrank_redis_host_memory_bytes{node="b"}
        values: 100x30
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRedisMemoryHigh"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (node) (ALERTS{alertname="FlowRankRedisMemoryHigh",alertstate="firing"})
        exp_samples: [{labels: '{node="a"}', value: 1}, {labels: '{node="b"}', value: 1}]

  - name: FlowRankRedisEvicting
    interval: 1m
    input_series:
      - series: flowrank_redis_evicted_keys_total
        values: 7x9 8+1x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRedisEvicting"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRedisEvicting",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRedisEvicting"}', value: 1}]

  - name: FlowRankRedisBusy
    interval: 1m
    input_series:
      - series: flowrank_redis_cpu_seconds_total
        values: 0+30x9 327+57x20
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertname="FlowRankRedisBusy"}', exp_samples: []}
      - eval_time: 28m
        expr: sum by (alertname) (ALERTS{alertname="FlowRankRedisBusy",alertstate="firing"})
        exp_samples: [{labels: '{alertname="FlowRankRedisBusy"}', value: 1}]
