#include "tree/child_request.h"

#include <stdlib.h>

#include "input/http/http.h"

void sb_child_request_free(struct sb_child_request *request)
{
    sb_entity_unref(request->signin.caller);
    sb_buf_free(&request->element);
    free(request);
}

void sb_child_request_answer(struct sb_child_request *request, struct sb_codec *codec,
                             const void *response)
{
    request->element.len = 0;
    sb_codec_encode(codec, &request->operation->response, response, &request->element);
    sb_http_wrap(request->exchange, request->version, sb_buf_bytes(&request->element));
    sb_child_request_free(request);
}

void sb_child_request_refuse(struct sb_child_request *request, const struct sb_error *err)
{
    sb_signin_audit(&request->signin,
                    request->operation ? request->operation->request.name : "link", NULL, err);
    sb_http_refuse(request->exchange, request->version, err);
    sb_child_request_free(request);
}
