#include "routing/match/subchannel_path.h"

#include "base/text.h"
#include "routing/match/path.h"

const char *const sb_subchannel_names[] = {SB_STATUS_TOPIC, SB_CONTROL_TOPIC, SB_AUDIT_TOPIC, NULL};

bool sb_is_subchannel(struct sb_bytes topic)
{
    for (size_t i = 0; sb_subchannel_names[i]; i++)
        if (sb_text_equals(topic, sb_subchannel_names[i]))
            return true;
    return false;
}

struct sb_bytes sb_subchannel_subject(const char *path)
{
    struct sb_bytes topic = sb_path_topic(path);

    if (!sb_is_subchannel(topic) || sb_text_equals(topic, SB_AUDIT_TOPIC) || !path[topic.len] ||
        path[topic.len + 1] == '_')
        return sb_bytes_of("");
    return sb_path_topic(path + topic.len + 1);
}
