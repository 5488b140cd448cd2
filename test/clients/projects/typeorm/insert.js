import source, { Photo } from "./model.js";

await source.initialize();
const photos = source.getRepository(Photo);
const { id } = await photos.save({ caption: "hello" });
console.log((await photos.findOneByOrFail({ id })).id);
await source.destroy();
