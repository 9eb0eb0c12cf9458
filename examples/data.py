"""Write three simulated datasets, whose true structure is known, into the current folder."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

rng = np.random.default_rng(0)

# Counts of 300 genes in four cell types. Each type has 25 genes of its own, and cells differ in depth.
kind = rng.choice(4, 400, p=[0.4, 0.3, 0.15, 0.15])
rates = rng.gamma(1, 0.6, 300) * np.where(np.arange(300) // 25 == np.arange(4)[:, None], 8, 1)
counts = rng.poisson(rates[kind] * rng.lognormal(0, 0.25, (400, 1)))
types = pd.Categorical.from_codes(kind, ["T cell", "monocyte", "B cell", "NK cell"])
cells = pd.DataFrame({"cell_type": types}, index=[f"cell-{row}" for row in range(400)])
anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32), cells).write_h5ad("cells.h5ad")

# One population of customers. The new export counts sessions in another way, which is a batch effect.
new = rng.random(300) < 0.5
customers = {
    "customer_id": np.arange(1000, 1300),
    "age": rng.normal(42, 11, 300).round(1),
    "yearly_spend": rng.normal(2400, 600, 300).round(2),
    "sessions": (rng.normal(30, 5, 300) + 45 * new).round(1),
    "session_minutes": (rng.normal(14, 1.2, 300) - 9 * new).round(2),
    "plan": rng.choice(["basic", "plus", "pro"], 300),
    "export": np.where(new, "new", "old"),
}
pd.DataFrame(customers).to_csv("customers.csv", index=False)

# Vectors like a sentence encoder's, for reviews that run smoothly from one star to five: there are no groups.
mood = rng.uniform(0, 1, 300)
curve = np.column_stack([np.cos(2 * mood), np.sin(2 * mood)]) @ rng.normal(size=(2, 96))
vectors = curve + rng.normal(0, 0.4, (300, 96))
stars = [f"{1 + int(5 * value)} of 5" for value in mood]
pd.DataFrame({"stars": stars, "embedding": list(vectors)}).to_parquet("sentences.parquet")
