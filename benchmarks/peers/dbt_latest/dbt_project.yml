name: latest
profile: latest
flags:
  send_anonymous_usage_stats: false
