"""NSL-KDD's columns and its five classes."""

import polars as pl

FEATURES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""".split()  # noqa: SIM905
COLUMNS = [*FEATURES, "label", "difficulty"]

# Sources differ on two names. With httptunnel as U2R and worm as R2L, the class sizes are those
# of Bamhdi, Abrar and Masoodi (2021).
_ATTACKS = {
    "normal": "normal",
    "DoS": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "Probe": "ipsweep mscan nmap portsweep saint satan",
    "R2L": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "U2R": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CLASSES = list(_ATTACKS)
_CLASS_OF = {attack: name for name, attacks in _ATTACKS.items() for attack in attacks.split()}
_CLASS_OF |= {name.lower(): name for name in CLASSES}


def classes_of(attacks: pl.Series) -> pl.Series:
    """Each attack's class. Other names, such as the ARFF files' `anomaly`, stay as they are."""
    plain = attacks.str.to_lowercase().str.strip_suffix(".")  # KDD Cup 99 ends each with a dot
    return plain.replace_strict(_CLASS_OF, default=attacks)
