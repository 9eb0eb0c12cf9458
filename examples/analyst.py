"""The same questions from Python, followed up. Run data.py first, and have a server running."""

import anndata
import pandas as pd

from mapledger import Client

client = Client()
ask = {"question": "Are there groups?", "perplexity": [15, 40]}

cells = client.embed(anndata.read_h5ad("cells.h5ad"), "cell_type", representation="counts", **ask)
cells.figure.save("cells.pdf")
claim = cells.run.claim("cell_type", statement="The annotated types are distinct populations.")
print(f"cell types: {claim.verdict}, {claim.groups_supported} groups")

table = pd.read_csv("customers.csv", index_col="customer_id")
customers = client.embed(table, "plan", color_by="export", **ask)
customers.figure.save("customers.pdf")
causes = [cause.name for cause in customers.job.evidence.explanations if cause.boundaries]
print("customers' groups are explained by:", *causes)

# Take each export's mean out, and ask again.
numbers = table.select_dtypes("number")
table[numbers.columns] = numbers - numbers.groupby(table["export"]).transform("mean")
corrected = client.embed(table, "plan", color_by="export", description="Centred within each export", **ask)
print("corrected customers:", corrected.job.evidence.verdict)

sentences = client.embed("sentences.parquet", "stars", representation="embeddings", **ask)
sentences.figure.save("sentences.pdf")
print("sentences:", sentences.job.evidence.verdict)
