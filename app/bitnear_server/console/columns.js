// The columns of some rows or hits, which the table, the cards and the CSV file share.

/** How near a hit is: a similarity, or for Hamming a distance in bits. Null for rows that are no hits. */
export function scoreColumn([first]) {
  if (first?.distance === undefined) return null;
  if (first.similarity === null) {
    return { name: "distance_in_bits", title: "Distance in bits", value: (hit) => hit.distance, text: String };
  }
  return { name: "similarity", title: "Similarity", value: (hit) => hit.similarity, text: (value) => value.toFixed(4) };
}

/** One for each metadata field. A field that is named like a column of our own gets a prefix. */
export function fieldColumns(rows) {
  const fields = new Set(rows.flatMap((row) => Object.keys(row.metadata)));
  return [...fields].map((field) => ({
    name: ["id", "similarity", "distance_in_bits"].includes(field) ? `metadata.${field}` : field,
    value: ({ metadata }) => (Object.hasOwn(metadata, field) ? metadata[field] : undefined),
  }));
}

export const ID_COLUMN = { name: "id", value: (row) => row.id };
