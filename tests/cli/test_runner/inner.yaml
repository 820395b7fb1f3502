id: summarise
name: Summarise
inputs:
  - { name: topic }
  - { name: limits, default: { words: 5 } }
outputs:
  - { name: summary, value_js: steps.write.text }
steps:
  write: { type: ai, prompt: "Write about {{ inputs.topic }}.", ai: { provider: anthropic } }
