//! Cached objects, compressed. Those of one kind and size differ in little but names, so each is packed against the
//! first such object, which takes a system's 56 KB of JSON to about 6.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex},
};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use serde_json::Value;

use super::kind::Kind;

const SOUND: &str = "the buffers are large enough, and we packed these bytes";

pub struct Packed {
    sample: &'static [u8],
    bytes: Box<[u8]>,
    length: usize,
}

struct Packer {
    /// Making one costs more than using it.
    deflate: Compress,
    /// By kind and power of two, so they are few.
    samples: BTreeMap<(Kind, u32), &'static [u8]>,
}

impl Packed {
    pub fn new(kind: Kind, body: &Value) -> Self {
        static PACKER: LazyLock<Mutex<Packer>> = LazyLock::new(|| {
            Mutex::new(Packer { deflate: Compress::new(Compression::new(2), false), samples: BTreeMap::new() })
        });
        let json = body.to_string().into_bytes();
        let Packer { deflate, samples } = &mut *PACKER.lock().expect("no holder of this lock panics");
        let sample = *samples.entry((kind, json.len().ilog2())).or_insert_with(|| json.clone().leak());
        let mut bytes = Vec::with_capacity(2 * json.len() + 64);
        deflate.reset();
        deflate.set_dictionary(sample).expect(SOUND);
        deflate.compress_vec(&json, &mut bytes, FlushCompress::Finish).expect(SOUND);
        Self { sample, bytes: bytes.as_slice().into(), length: json.len() }
    }

    pub fn unpack(&self) -> Value {
        let (mut inflate, mut json) = (Decompress::new(false), Vec::with_capacity(self.length));
        inflate.set_dictionary(self.sample).expect(SOUND);
        inflate.decompress_vec(&self.bytes, &mut json, FlushDecompress::Finish).expect(SOUND);
        serde_json::from_slice(&json).expect(SOUND)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::digest;

    #[test]
    fn any_size_comes_back_whole_and_one_like_an_earlier_takes_little_room() {
        let kind = Kind::discovered("test/v1", "Packed", "packeds", true);
        for pieces in [0, 1, 100, 20_000] {
            let noise = String::from_iter((0..pieces).map(|piece| digest(format!("{piece}"))));
            let [first, second] = ["a", "é"].map(|name| json!({"name": name, "noise": noise}));
            let packed = [&first, &second].map(|body| Packed::new(kind, body));
            assert_eq!(packed.each_ref().map(Packed::unpack), [first, second]);
            assert!(pieces != 100 || packed[1].bytes.len() < noise.len() / 20);
        }
    }
}
