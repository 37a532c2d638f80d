//! What becomes of each option that the product does not act on.

use super::Settings;
use crate::model::fault::{Fault, Result};
use crate::model::text::warn_once;

const HONOURED: &str = "AddressFamily BatchMode BindAddress CertificateFile Ciphers ConnectTimeout \
    GlobalKnownHostsFile HashKnownHosts HostKeyAlgorithms HostKeyAlias HostName IdentitiesOnly IdentityAgent \
    IdentityFile IgnoreUnknown KbdInteractiveAuthentication KexAlgorithms MACs PasswordAuthentication Port \
    PreferredAuthentications ProxyCommand \
    ProxyJump PubkeyAuthentication RevokedHostKeys StrictHostKeyChecking Tag User UserKnownHostsFile";

/// These change neither which machine is reached, nor whom it is trusted to be, nor what a command does there.
/// Other ways of logging in are among them: a login that fails names the ways that the server offers.
const HARMLESS: &str = "AddKeysToAgent Canonical*s CanonicalizeFallbackLocal CASignatureAlgorithms \
 ChallengeResponseAuthentication ChannelTimeout CheckHostIP Cipher ClearAllForwardings Compression* ConnectionAttempts \
Control* EnableEscapeCommandline EnableSSHKeysign EscapeChar ExitOnForwardFailure FingerprintHash \
    ForkAfterAuthentication ForwardX11* GatewayPorts GSSAPI* Hostbased* IPQoS KbdInteractiveDevices KeepAlive Log* \
NumberOfPasswordPrompts ObscureKeystrokeTiming PermitLocalCommand PermitRemoteOpen Protocol PubkeyAccepted* \
   RekeyLimit RequestTTY RequiredRSASize *RSAAuthentication SendEnv ServerAlive* SessionType StdinNull StreamLocal* \
    SyslogFacility TCPKeepAlive TunnelDevice \
    UpdateHostKeys UseKeychain UseRoaming VersionAddendum VisualHostKey WarnWeakCrypto XAuthLocation";

/// Going on without one of these could reach another machine, or trust the wrong one.
const REFUSED: &str = "BindInterface CanonicalizeHostname KnownHostsCommand ProxyUseFdpass RefuseConnection";

pub(super) fn check_supported(settings: &Settings) -> Result<()> {
    let waived = settings.word("IgnoreUnknown").unwrap_or_default();
    for line in &settings.lines {
        let is_in = |list: &str| super::matches_list(list.split([' ', ',']), &line.key);
        if is_in(HONOURED) || line.is_none() || line.word() == "no" || is_in(HARMLESS) || is_in(waived) {
            continue;
        }
        let unsupported = format!("{}: {} is not supported", line.origin, line.spelled);
        if is_in(REFUSED) {
            return Err(Fault::new(unsupported)
                .hint(format!("if these hosts do not need it, add --ssh-common-args '-o {}=none'", line.spelled)));
        }
        warn_once(format!("{unsupported}, and has no effect"));
    }
    Ok(())
}
