# Four explorers with a blackboard, whose entries take ever longer to reach the others.
name: What does a team lose when its news is late?
task: explore
images: {source: demo, count: 12}
explorer: [guided, guided, guided, guided]
sweep:
  share_delay_ms: [0, 200, 1000]
