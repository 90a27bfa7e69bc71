//! A short name for any content.

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    git2::Oid::hash_object(git2::ObjectType::Blob, bytes.as_ref()).expect("any bytes can be hashed").to_string()
}
