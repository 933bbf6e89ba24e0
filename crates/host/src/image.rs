//! `dsh.image`: checking and fitting images.

use dsh_runtime::{Failure, blocking};
use mlua::{BString, Lua, Result, Table};

pub fn register(lua: &Lua) -> Result<Table> {
    lua.create_table_from([("fit", lua.create_async_function(fit)?)])
}

async fn fit(lua: Lua, (bytes, limits): (BString, Table)) -> Result<std::result::Result<Table, Failure>> {
    let (max_side, max_bytes) = (limits.get("max_side")?, limits.get("max_bytes")?);
    let image = match blocking(move || dsh_image::fit(bytes.into(), max_side, max_bytes)).await? {
        Ok(image) => image,
        Err(error) => return Ok(Err(Failure::new("INVALID_IMAGE", error))),
    };
    let fitted = lua.create_table_from([
        ("width", image.size.0),
        ("height", image.size.1),
        ("original_width", image.original_size.0),
        ("original_height", image.original_size.1),
    ])?;
    fitted.set("media_type", image.media_type)?;
    fitted.set("bytes", BString::from(image.bytes))?;
    Ok(Ok(fitted))
}
