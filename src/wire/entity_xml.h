/* entity_xml.h - the structs for entities, and for the requests that change them, in messages.
 *
 * gSOAP generates no serialisers for these types, and calls those in entity_xml.c. typemap.dat
 * gives each a struct whose member `fields` is a JSON object, as routing/model/field.h describes.
 * Encoding borrows that object, and a decoded one belongs to the codec.
 *
 * gSOAP ignores such a type unless the tag of its struct differs from its name. The generated code
 * includes this header, which gives the structs the same kind of tag as all the others.
 */
#ifndef SB_WIRE_ENTITY_XML_H
#define SB_WIRE_ENTITY_XML_H

#define sb_json_Topic sb__Topic
#define sb_json_TopicRequest sb__TopicRequest
#define sb_json_RuleRequest sb__RuleRequest
#define sb_json_Subscription sb__Subscription
#define sb_json_SubscriptionRequest sb__SubscriptionRequest
#define sb_json_JoinToken sb__JoinToken
#define sb_json_JoinTokenRequest sb__JoinTokenRequest
#define sb_json_Principal sb__Principal
#define sb_json_PrincipalRequest sb__PrincipalRequest
#define sb_json_Service sb__Service
#define sb_json_ServiceRequest sb__ServiceRequest
#define sb_json_TreeNode sb__TreeNode
#define sb_json_NodeRequest sb__NodeRequest
#define sb_json_Group sb__Group
#define sb_json_GroupRequest sb__GroupRequest
#define sb_json_Source sb__Source
#define sb_json_SourceRequest sb__SourceRequest

struct json_t;

#endif
