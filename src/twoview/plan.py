"""What a run will do, with every `auto` resolved. All processes and a resume follow it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    """The settings of a run. `steps` are those that ran, once training has ended."""

    objective: str
    rule: str  # augment, paired, same or labelled
    items: int
    seed: int
    shared: bool = True  # One encoder serves both views
    steps: int = 0
    batch_size: int = 256
    chunk_size: int = 256
    # The head's output is cut into equal parts, each trained at its own temperature.
    temperatures: list[float] = field(default_factory=lambda: [0.2])
    head: str = "mlp"  # none, linear, mlp, or normed (an MLP with batch norm)
    head_hidden: int = 512
    head_width: int = 128
    critic: str = "cosine"  # Or unbounded, which training itself can calibrate
    class_prior: float = 0.1
    target_momentum: float = 0.95
    optimiser: str = "auto"  # Each encoder's own, or adam, sgd or lars for all parameters
    learning_rate: float = 0.0
    capped: bool = False  # The rates were lowered, so that a pretrained encoder keeps what it knew
    weight_decay: float = 0.0
    schedule: str = "linear"  # linear, cosine or constant
    warmup: float = 0.03  # The share of the steps over which the rate rises
    stop_early: bool = False
    precision: str = "float32"
    held_out: list[int] = field(default_factory=list)

    @property
    def stopping_rows(self) -> list[int]:
        """The held-out items that choices are made on."""
        return self.held_out[: len(self.held_out) // 2]

    @property
    def reporting_rows(self) -> list[int]:
        """The held-out items that figures are reported on."""
        return self.held_out[len(self.held_out) // 2 :]
