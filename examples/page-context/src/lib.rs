//! An agent that knows which order the user has open.
//!
//! The page names the order in a message's `context`, or later with `notify`. Anyone can send any id there, and the
//! model can write any id into a call. So an id is only a hint, and the tool checks it against the verified user.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throughline::{
    Context, EndRun, Middleware, ModelRequest, Refusal, RefusalCode, Tool, ToolContext, ToolError, async_trait,
    untrusted,
};

/// A record of the application's.
#[derive(Clone, Serialize)]
pub struct Order {
    /// Its number.
    pub id: u64,
    /// The user whose order it is.
    pub owner: String,
    /// What was ordered.
    pub item: String,
}

/// Tells the model which order is open, and gives it a tool to read the user's own orders.
pub struct OpenOrder {
    /// Stands for the application's database.
    pub orders: Arc<[Order]>,
}

/// What the page sends, and what the model passes to the tool.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OrderId {
    /// The order's number.
    order_id: u64,
}

#[async_trait]
impl Middleware for OpenOrder {
    fn name(&self) -> &str {
        "open_order"
    }

    fn tools(&self) -> Vec<Tool> {
        let orders = self.orders.clone();
        let read = move |asked, context| read_order(orders.clone(), asked, context);
        vec![Tool::new("read_order", "Reads one of the user's orders.", read)]
    }

    /// The user has opened another order, perhaps in the middle of a run.
    async fn notify(&self, context: &Context, message: Value) -> Result<(), Refusal> {
        let OrderId { order_id } = OrderId::deserialize(message)
            .map_err(|_| RefusalCode::InvalidValue.because("`message` must have a numeric `orderId`"))?;
        context.update_state(move |open: &mut Option<u64>| *open = Some(order_id)).await
    }

    async fn before_model(&self, context: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        let from_message = || OrderId::deserialize(context.client_context()?).ok().map(|sent| sent.order_id);
        if let Some(id) = context.state::<Option<u64>>().await?.or_else(from_message) {
            request.add_system(&untrusted("open_order", &json!({ "orderId": id })));
        }
        Ok(())
    }
}

async fn read_order(orders: Arc<[Order]>, asked: OrderId, context: ToolContext) -> Result<Order, ToolError> {
    let own = orders.iter().find(|order| order.id == asked.order_id && order.owner == **context.user());
    // The same answer as for an order that does not exist, so that it tells nothing of other users' orders.
    Ok(own.ok_or("The user has no such order.")?.clone())
}
