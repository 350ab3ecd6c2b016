"""The two engines. The agents own the clock, waking and delivery. Their policies own judgement."""
