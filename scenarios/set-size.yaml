# Reaction time against set size, with and without a target. A flat slope is pop-out.
name: How long does a search take?
task: explore
images: {source: displays, set_sizes: [4, 9, 16], repeats: 3, absent: true}
model: dinov2
explorer: {name: foveated, sure: 0}
# Learned features take any bar for the target, so the pixels judge.
recogniser: {judging: 1, accept: 0.8}
