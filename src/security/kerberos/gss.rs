//! What the `libgssapi` crate lacks: credentials from a named keytab, and errors that say what to do.

use std::ffi::CString;
use std::ptr::null_mut;

use libgssapi::credential::{Cred, CredUsage};
use libgssapi::error::{Error as GssError, MajorFlags};
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL};
use libgssapi_sys as sys;

/// Credentials from a store, whose keys are such as `keytab`, `client_keytab`, `ccache` and `rcache`.
///
/// An acceptor's are for Kerberos and SPNEGO. An initiator's are for Kerberos alone, so that an error is its own.
#[allow(unsafe_code)]
pub fn acquire(principal: Option<&str>, usage: CredUsage, store: &[(&str, &str)]) -> Result<Cred, String> {
    let c_text = |text: &str| CString::new(text).map_err(|_| format!("{text:?} holds a NUL character"));
    let pairs = store.iter().map(|(key, value)| Ok((c_text(key)?, c_text(value)?)));
    let pairs = pairs.collect::<Result<Vec<_>, String>>()?;
    let element = |(key, value): &(CString, CString)| sys::gss_key_value_element_desc {
        key: key.as_ptr(),
        value: value.as_ptr(),
    };
    let mut elements: Vec<_> = pairs.iter().map(element).collect();
    let store = sys::gss_key_value_set_desc { count: elements.len() as u32, elements: elements.as_mut_ptr() };

    let oid =
        |bytes: &[u8]| sys::gss_OID_desc { length: bytes.len() as u32, elements: bytes.as_ptr().cast_mut().cast() };
    let mut name_type = oid(&GSS_NT_KRB5_PRINCIPAL);
    let mut kerberos = oid(&GSS_MECH_KRB5);
    let mut only_kerberos = sys::gss_OID_set_desc { count: 1, elements: &raw mut kerberos };
    let (usage, mechanisms) = match usage {
        CredUsage::Accept => (sys::GSS_C_ACCEPT, null_mut()),
        _ => (sys::GSS_C_INITIATE, &raw mut only_kerberos),
    };
    let mut minor = 0;
    let mut name = null_mut();
    let mut credentials = null_mut();
    // SAFETY: every pointer is to a local or a static that outlives the calls, and GSSAPI writes only through
    // `minor`, `name` and `credentials`. The name is released here, and the credentials by their new owner.
    unsafe {
        let mut major = principal.map_or(sys::GSS_S_COMPLETE, |text| {
            let mut buffer = sys::gss_buffer_desc { length: text.len(), value: text.as_ptr().cast_mut().cast() };
            sys::gss_import_name(&mut minor, &mut buffer, &mut name_type, &mut name)
        });
        if major == sys::GSS_S_COMPLETE {
            major = sys::gss_acquire_cred_from(
                &mut minor,
                name,
                sys::_GSS_C_INDEFINITE,
                mechanisms,
                usage as sys::gss_cred_usage_t,
                &store,
                &mut credentials,
                null_mut(),
                null_mut(),
            );
        }
        let outcome = match major {
            sys::GSS_S_COMPLETE => Ok(Cred::from_c(credentials)),
            _ => Err(explain(GssError { major: MajorFlags::from_bits_retain(major), minor })),
        };
        sys::gss_release_name(&mut 0, &mut name);
        outcome
    }
}

/// Call it at once and on the same thread: only there does the library still know the details.
pub fn explain(error: GssError) -> String {
    let text = error.to_string();
    // The part in brackets is Kerberos' own. What stands before it says little, unless there is no such part.
    let parts = text.strip_suffix(')').and_then(|text| text.split_once(" ("));
    with_advice(parts.map_or(&text, |(major, minor)| if error.minor == 0 { major } else { minor }))
}

/// Adds the way out to a message of the Kerberos library, where one is known.
pub fn with_advice(message: &str) -> String {
    const ADVICE: [(&str, &str); 11] = [
        ("Clock skew", "Set the clocks of the client, the server and the KDC right"),
        ("not yet valid", "Set the clocks of the client, the server and the KDC right"),
        ("keytab is likely out of date", "The KDC has a newer key version. Export the keytab again"),
        ("ticket is likely out of date", "The ticket is for an older key version. Run kinit again"),
        ("not found in keytab", "Use a host name that the server has a principal for, or add this one to it"),
        ("Password incorrect", "The keytab's key version is not the KDC's. Export the keytab again"),
        ("Preauthentication failed", "The keytab's key version is not the KDC's. Export the keytab again"),
        ("not found in Kerberos database", "Check the principal's host name and realm, or create it"),
        ("Cannot contact any KDC", "Check the realm's kdc in krb5.conf, and that it is up"),
        ("No Kerberos credentials", "Run kinit, or log in with a principal and its keytab"),
        ("Ticket expired", "Run kinit again"),
    ];
    match ADVICE.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, advice)) => format!("{message}. {advice}"),
        None => message.to_owned(),
    }
}
