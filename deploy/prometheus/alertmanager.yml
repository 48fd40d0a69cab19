route:
  receiver: default
  group_by: [alertname, task_type, environment]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  # Alerts show in Alertmanager's own page. Add your team's slack_configs, email_configs and so on here.
  - name: default
