import { DataSource, EntitySchema } from "typeorm";

export const Photo = new EntitySchema({
  name: "photos",
  columns: {
    id: { type: "bigint", primary: true, default: () => "next_id()" },
    caption: { type: "text", nullable: true },
  },
});

export default new DataSource({ type: "postgres", entities: [Photo] });
