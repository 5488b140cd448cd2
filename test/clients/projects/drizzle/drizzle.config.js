// The empty URL leaves the connection to PGHOST and its like.
export default { dialect: "postgresql", schema: "./model.js", dbCredentials: { url: "postgresql://" } };
