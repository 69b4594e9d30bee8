/* The outcome of one of the doctor's checks. */
#pragma once

enum finding_status { FINDING_OK, FINDING_PROBLEM, FINDING_UNKNOWN };

struct finding {
    enum finding_status status;
    const char *detail;
    const char *fix; /* a problem has one; for an unknown it tells how to find out, or is NULL */
};
