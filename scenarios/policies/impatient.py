import numpy as np


class Impatient:
    """Gives up on an image that has shown nothing like the query in its first few FOAs."""

    def __init__(self, patience: int = 4, bar: float = 0.3):
        self.patience = patience
        self.bar = bar

    def start(self, search):
        group = search.group(search.query[0], size=60)
        search.wake(group.agents)

    def hear(self, search, tokens):
        agents = tokens.agents
        np.maximum.at(search.scores, agents, search.compare(tokens).max(axis=1))
        hopeless = (search.heard[agents] >= self.patience) & (search.scores[agents] < self.bar)
        search.decide(agents[hopeless])
