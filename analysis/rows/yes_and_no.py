"""The pairs of values that plainly mean no and yes, in that order."""

KOREAN_PAIRS = {
    ("아니오", "예"),
    ("아니요", "예"),
    ("아니오", "네"),
    ("아니요", "네"),
    ("없음", "있음"),
    ("없다", "있다"),
    ("무", "유"),
    ("거짓", "참"),
}
PAIRS = {("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), *KOREAN_PAIRS}
