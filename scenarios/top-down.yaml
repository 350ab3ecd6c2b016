# Machrouh and Tarroux, Figs. 4 to 6: visits, their share on a target, their scores, and recognition errors.
name: Does top-down control save visits?
task: explore
images: {source: demo, count: 12}
top: 60
sweep:
  explorer: [bottom-up, tde, tdv]
