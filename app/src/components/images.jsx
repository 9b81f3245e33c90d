// Images from IndexedDB, and the illustrations of report kinds.

import { liveQuery } from "dexie";
import { useEffect, useMemo, useState } from "preact/hooks";
import { state } from "../state.js";
import { getImageKey } from "../storage/account-database.js";
import { fetchImage } from "../sync/records.js";
import { getReportKind } from "./report-kinds.js";

/** The decorative illustration of a report `kind`. */
export const ReportKindImage = ({ kind }) => <img src={getReportKind(kind).imageUrl} alt="" />;

/** Displays `blob`. It is loaded again only when `imageKey` changes. */
export function BlobImage({ blob, imageKey, alt = "" }) {
  // eslint-disable-next-line react-hooks/exhaustive-deps -- every IndexedDB read creates a new blob
  const objectUrl = useMemo(() => URL.createObjectURL(blob), [imageKey]);
  useEffect(() => () => URL.revokeObjectURL(objectUrl), [objectUrl]);
  return <img src={objectUrl} alt={alt} loading="lazy" decoding="async" />;
}

/** Displays the first cached of a sent photo's `variants`, or `fallback`. Fetches `variants[0]`. */
export function CachedImage({ photo, variants, alt, fallback = null }) {
  const { database, account } = state.value;
  const [image, setImage] = useState(null);
  const [preferredVariant] = variants;
  const preferredUrl = photo.pictures[preferredVariant];
  const variantsKey = variants.join();
  useEffect(() => {
    const imageKeys = variants.map((variant) => getImageKey(photo.id, variant));
    const subscription = liveQuery(() => database.pictures.bulkGet(imageKeys)).subscribe(
      (blobs) => {
        const index = blobs.findIndex(Boolean);
        setImage(index < 0 ? null : { blob: blobs[index], imageKey: imageKeys[index] });
      },
    );
    fetchImage(database, account.token, photo, preferredVariant).catch(() => {}); // may be offline
    return () => subscription.unsubscribe();
    // eslint-disable-next-line react-hooks/exhaustive-deps -- state reloads create new objects
  }, [photo.id, variantsKey, preferredUrl]);
  return image ? <BlobImage {...image} alt={alt} /> : fallback;
}
