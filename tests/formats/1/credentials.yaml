# None of these is a real secret.
version: 1
refs:
  DEEPSEEK_API_KEY: sk-sample-deepseek
  GATEWAY_KEY: '0123'
records:
  llm-pi-ai/chatgpt:
    kind: grant
    host: urn:uuid:01a2d697-8381-72b8-af8d-b691b0515d18
    clientId: sample-client
    access: sample-access
    refresh: sample-refresh
    expires: 4102444800
  my-plugin/tracker:
    kind: api-key
    key: sample-tracker
