# Boccignone et al., Figs. 8 and 9: ROC curves per category, with and without fire time, and the early stop.
name: Does fire time help?
task: search
images: {source: demo, count: 60, labels: grounds}
queries: all
model: classic
top: all
sweep:
  coordinator: [ip-match, ip-match-timed]
