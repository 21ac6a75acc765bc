"""Two noisy views of a hidden Gaussian, where everything has a closed form.

X = H + noise and Z = H + noise, all of variance 1, and the label is H.
"""

import numpy as np
from matplotlib.figure import Figure

import twoview

RHO, EPSILON = 1 / 2, 1 / 6
hidden, first, second = np.random.default_rng(0).normal(size=(3, 30_000, 1))
X, Z, y = hidden + first, hidden + second, hidden[:, 0]
model = twoview.Embedder(objective="logistic", verbose=False).fit(X[:20_000], pair=Z[:20_000])
X, Z, y = X[20_000:], Z[20_000:], y[20_000:]

found = twoview.redundancy(X, Z, y)
print(f"ε_X {found.eps_x:.3f} and ε_Z {found.eps_z:.3f}, in theory {EPSILON:.3f}")
mu = model.transfer(X, Z, y)
print(f"transfer differs from μ(x) = ρ²x by {np.sqrt(np.mean((mu - RHO**2 * X[:, 0]) ** 2)):.3f}")
print(f"spectrum {model.spectrum_[:3].round(3)}, in theory {RHO ** np.arange(1, 4)}")
best = (X + Z)[:, 0] / 3
print(f"Lemma 1: {np.mean((mu - best) ** 2):.3f} is below the bound, {found.bound:.3f}")

grid = np.linspace(-3.5, 3.5, 100)[:, None]
figure = Figure((9, 3.5), layout="constrained")
left, right = figure.subplots(1, 2)
left.plot(grid, model.transfer(grid, Z, y), grid, RHO**2 * grid, "k:")
left.set(title="transfer, and μ(x) dotted", xlabel="x")
right.plot(grid, model.set_params(embedding="eigen").transform(grid)[:, :3])
right.set(title="Eigenfunctions, near Hermite polynomials", xlabel="x")
figure.savefig("gaussian.png")
