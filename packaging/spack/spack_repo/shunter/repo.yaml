repo:
  namespace: shunter
  api: v2.0
