//! Stands in for confd in RKE's proxy: writes nginx's configuration from `CP_HOSTS`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().skip(1).ne(["-onetime", "-backend", "env"]) {
        return Err("only -onetime -backend env is known".into());
    }
    let servers: String = std::env::var("CP_HOSTS")?.split(',').map(|host| format!("server {host}:6443; ")).collect();
    let template = std::fs::read_to_string("/etc/confd/templates/nginx.tmpl")?;
    Ok(std::fs::write("/etc/nginx/nginx.conf", template.replace("@SERVERS@", &servers))?)
}
